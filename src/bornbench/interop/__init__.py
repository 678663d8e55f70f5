"""Other frameworks' circuits."""
