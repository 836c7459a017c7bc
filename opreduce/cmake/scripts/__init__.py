"""What runs during a build. Each script is copied to the build folder, and needs nothing but Python itself."""
