"""Scripts that regenerate the data that the package ships."""
