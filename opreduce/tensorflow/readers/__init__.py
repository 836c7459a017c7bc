"""From TensorFlow's files to ops and kernel classes."""
