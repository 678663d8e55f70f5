"""What a result depends on, so that a stored cell or a resumed run is never stale."""
