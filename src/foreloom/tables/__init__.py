"""Files and frames to panels, and back. pandas and Arrow go no lower than this."""
