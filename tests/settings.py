"""The real settings, on a throwaway data folder and with quick password hashing."""

import atexit
import os
import shutil
import tempfile

for name in [name for name in os.environ if name.startswith("TRIALWEB_")]:
    del os.environ[name]
os.environ["TRIALWEB_DATA_DIR"] = tempfile.mkdtemp(prefix="trialweb-tests-")
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
atexit.register(shutil.rmtree, os.environ["TRIALWEB_DATA_DIR"], ignore_errors=True)
# Tests run side by side, a process to a core, so libraries' own thread pools would only spin.
for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS"):
    os.environ.setdefault(name, "1")

from trialweb.settings import *  # noqa: E402, F403

ALLOWED_HOSTS = ["testserver"]
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
