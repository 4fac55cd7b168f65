"""Every op and type that the device takes, against TensorFlow's CPU. See test_sweep.py."""
