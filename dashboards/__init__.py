"""Generates the Grafana dashboards in this folder: `make dashboards`."""
