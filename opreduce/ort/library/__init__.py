"""What a built library says about itself, and which models it runs."""
