"""Just enough C++ to find and edit registrations. Knows nothing of any runtime."""
