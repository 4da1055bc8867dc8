"""What people and models talk to."""
