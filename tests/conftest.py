import os

from hypothesis import HealthCheck, settings

settings.register_profile(
    "ion", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("ion")
os.environ.pop("NO_COLOR", None)  # the snapshots are in colour
