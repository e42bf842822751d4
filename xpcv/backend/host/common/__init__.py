"""What all host steps share."""
