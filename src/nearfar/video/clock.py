"""A moment of a video, as players write it."""


def clock(seconds: float, decimals: int = 2) -> str:
    """Such as 0:07.50 or 1:02:07.50."""
    minutes, seconds = divmod(round(seconds, decimals), 60)
    hours, minutes = divmod(int(minutes), 60)
    start = f"{hours}:{minutes:02}" if hours else str(minutes)
    return f"{start}:{seconds:0{3 + decimals if decimals else 2}.{decimals}f}"
