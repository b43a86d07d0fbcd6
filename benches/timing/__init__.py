"""The measurements behind `benches/report`, `benches/compare` and `benches/stages`."""
