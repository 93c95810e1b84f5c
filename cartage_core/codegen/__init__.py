"""Airflow, Dagster and Prefect files, generated from the model."""
