"""A user's own labelled images: finding the files, pairing labels with images, and splitting."""
