"""One reader for each label format. None of them looks at an image."""
