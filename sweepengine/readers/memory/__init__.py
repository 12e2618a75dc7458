"""Arrays, frames and other objects that the caller holds in memory."""
