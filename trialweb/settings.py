"""Settings, read from the TRIALWEB_* environment variables listed in docs/deployment.md."""

from importlib.resources import files
from pathlib import Path

import environ
from django.http.request import split_domain_port

from trialweb.data_folder import prepare_data_folder, private_file, secret_key
from trialweb.server import configuration

env = environ.Env()
env.prefix = "TRIALWEB_"

PACKAGE_DIR = Path(__file__).parent
DATA_DIR = prepare_data_folder(Path(env.str("DATA_DIR", default="") or "~/.trialweb"))
SECRET_KEY = env.str("SECRET_KEY", default="") or secret_key(DATA_DIR)
DEBUG = env.bool("DEBUG", default=False)

PUBLIC_HOST = configuration.public_host(env.str("PUBLIC_URL", default=""))
ALLOWED_HOSTS = ["127.0.0.1", "localhost", "[::1]", *env.list("ALLOWED_HOSTS", default=[])]
if PUBLIC_HOST:
    ALLOWED_HOSTS.append(split_domain_port(PUBLIC_HOST)[0])
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = bool(PUBLIC_HOST)

if database_url := env.str("DATABASE_URL", default=""):
    DATABASES = {"default": configuration.postgresql(database_url)}
else:
    DATABASES = {
        "default": {
            "ENGINE": "django.db.backends.sqlite3",
            "NAME": private_file(DATA_DIR / "trialweb.sqlite3"),
            # IMMEDIATE makes writers queue; by default one that began by reading fails at once.
            "OPTIONS": {
                "init_command": "PRAGMA journal_mode=WAL",
                "transaction_mode": "IMMEDIATE",
                "timeout": 60,
            },
        }
    }
DATABASES["default"] |= {"CONN_MAX_AGE": 300, "CONN_HEALTH_CHECKS": True}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

if broker_url := env.str("BROKER_URL", default=""):
    BROKER_URL = configuration.redis(broker_url)
else:
    BROKER_URL = f"sqla+sqlite:///{private_file(DATA_DIR / 'broker.sqlite3')}"
JOB_LEASE_SECONDS = configuration.lease_seconds(env.str("JOB_LEASE_SECONDS", default="") or "30")

EMAIL_TIMEOUT = 5
DEFAULT_FROM_EMAIL = (
    env.str("EMAIL_FROM", default="") or f"trialweb@{split_domain_port(PUBLIC_HOST)[0] or 'localhost'}"
)
if SENDS_EMAIL := bool(email_url := env.str("EMAIL_URL", default="")):
    globals().update(configuration.mail(email_url))

INSTALLED_APPS = [
    # First, so that its audited account commands replace Django's.
    "trialweb.accounts",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "ninja",
    "trialweb.audit",
    "trialweb.trials",
    "trialweb.jobs",
    "trialweb.scans",
    "trialweb.reads",
    "trialweb.networks",
    "trialweb.ultrasound",
    "trialweb.predictions",
    "trialweb.review",
    "trialweb.imports",
    "trialweb.cuts",
    "trialweb.api",
    "trialweb.dashboard",
    "trialweb.server",
]
MIDDLEWARE = [
    "trialweb.server.proxy.public_address",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.auth.middleware.LoginRequiredMiddleware",
    "trialweb.api.recording.audit_requests",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]
ROOT_URLCONF = "trialweb.urls"

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        # A wheel carries the templates inside the package; a checkout has them beside it.
        "DIRS": [PACKAGE_DIR / "templates", PACKAGE_DIR.parent / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "builtins": ["django.templatetags.static", "trialweb.dashboard.templatetags.display"],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
        },
    }
]

STATIC_URL = "/static/"
STATICFILES_DIRS = [("plotly", str(files("plotly") / "package_data"))]
WHITENOISE_USE_FINDERS = True

STORAGES = {
    "default": {"BACKEND": "trialweb.storage.LocalStorage", "OPTIONS": {"location": DATA_DIR / "files"}},
    "staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"},
}
FILE_UPLOAD_TEMP_DIR = DATA_DIR / "tmp"
FILE_UPLOAD_PERMISSIONS = 0o600
FILE_UPLOAD_DIRECTORY_PERMISSIONS = 0o700

AUTH_USER_MODEL = "accounts.User"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 10}},
    {"NAME": "django.contrib.auth.password_validation.UserAttributeSimilarityValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
LOGIN_URL = LOGOUT_REDIRECT_URL = "login"
LOGIN_REDIRECT_URL = "trial-list"
SESSION_COOKIE_AGE = 12 * 60 * 60
# Messages carry new tokens, which must not be written to the database.
MESSAGE_STORAGE = "django.contrib.messages.storage.cookie.CookieStorage"

TIME_ZONE = "UTC"
USE_I18N = False

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "{asctime} {levelname} {name}: {message}", "style": "{"}},
    "handlers": {"console": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["console"], "level": "WARNING"},
    "loggers": {
        "django": {"handlers": [], "level": "ERROR"},
        # It warns whenever requests wait for a thread, as they do each time a scan loads.
        "waitress.queue": {"level": "ERROR"},
    },
}
