import os

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
# Tests of tracking turn it back on.
os.environ["RASE_TRACKING"] = "false"

from hypothesis import settings

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")
