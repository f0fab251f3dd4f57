"""Rules between pods. They need the pod template, so without one they step aside."""
