"""Densities, anomalies and shift alerts for sensor streams."""
