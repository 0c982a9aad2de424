"""Live cameras: their states, alerts, history and where these are sent."""
