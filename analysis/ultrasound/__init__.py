"""Quantitative ultrasound from raw RF frames. docs/methods/ultrasound.md gives the formulas."""
