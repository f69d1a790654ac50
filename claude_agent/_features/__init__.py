"""One module for each feature. None imports another, or sees more of a session than `Host`."""
