"""Settings, read from the TRIALWEB_* environment variables listed in docs/deployment.md."""

from importlib.resources import files
from pathlib import Path

import environ
from django.http.request import split_domain_port

from trialweb.accounts import configuration as sign_in
from trialweb.data_folder import prepare_data_folder, private_file, secret_key
from trialweb.server import configuration
from trialweb.server.configuration import variable

env = environ.Env()
env.prefix = "TRIALWEB_"

PACKAGE_DIR = Path(__file__).parent
DATA_DIR = prepare_data_folder(Path(variable("DATA_DIR", "~/.trialweb")))
GIVEN_SECRET_KEY = variable("SECRET_KEY")
SECRET_KEY = GIVEN_SECRET_KEY or secret_key(DATA_DIR)
# Those who share a data folder share the key in it. With object storage they need not share one.
LACKS_SHARED_KEY = bool(variable("STORAGE_URL")) and not GIVEN_SECRET_KEY
DEBUG = env.bool("DEBUG", default=False)

PUBLIC_HOST = configuration.public_host(variable("PUBLIC_URL"))
ALLOWED_HOSTS = ["127.0.0.1", "localhost", "[::1]", *env.list("ALLOWED_HOSTS", default=[])]
if PUBLIC_HOST:
    ALLOWED_HOSTS.append(split_domain_port(PUBLIC_HOST)[0])
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = bool(PUBLIC_HOST)
SECURE_HSTS_SECONDS = 365 * 24 * 60 * 60 if PUBLIC_HOST else 0
SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = bool(PUBLIC_HOST)
METRICS_TOKEN = configuration.metrics_token(variable("METRICS_TOKEN"))

if database_url := variable("DATABASE_URL"):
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

if broker_url := variable("BROKER_URL"):
    BROKER_URL = configuration.redis(broker_url)
else:
    BROKER_URL = f"sqla+sqlite:///{private_file(DATA_DIR / 'broker.sqlite3')}"
JOB_LEASE_SECONDS = configuration.lease_seconds(variable("JOB_LEASE_SECONDS", "30"))

EMAIL_TIMEOUT = 5
DEFAULT_FROM_EMAIL = variable("EMAIL_FROM") or f"trialweb@{split_domain_port(PUBLIC_HOST)[0] or 'localhost'}"
if SENDS_EMAIL := bool(email_url := variable("EMAIL_URL")):
    globals().update(configuration.mail(email_url))

INSTALLED_APPS = [
    # First, so that its audited account commands replace Django's.
    "trialweb.accounts",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "allauth",
    "allauth.account",
    "allauth.mfa",
    "allauth.socialaccount",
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
    "trialweb.dashboard.content_policy.content_policy",
    "trialweb.server.proxy.public_address",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "trialweb.server.logs.log_requests",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.auth.middleware.LoginRequiredMiddleware",
    "trialweb.api.recording.audit_requests",
    "django.contrib.messages.middleware.MessageMiddleware",
    "allauth.account.middleware.AccountMiddleware",
    "trialweb.accounts.idle.time_out",
    "trialweb.accounts.two_factor.require",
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
                "trialweb.dashboard.views.sign_in.sign_in_settings",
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
if storage_url := variable("STORAGE_URL"):
    STORAGES["default"] = configuration.bucket(storage_url, DATA_DIR, variable("CACHE_GB", "10"))
FILE_UPLOAD_TEMP_DIR = DATA_DIR / "tmp"
FILE_UPLOAD_PERMISSIONS = 0o600
FILE_UPLOAD_DIRECTORY_PERMISSIONS = 0o700

AUTH_USER_MODEL = "accounts.User"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 10}},
    {"NAME": "django.contrib.auth.password_validation.UserAttributeSimilarityValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
LOGIN_URL = "login"
LOGIN_REDIRECT_URL = "trial-list"
SESSION_COOKIE_AGE = 12 * 60 * 60
PASSWORD_RESET_TIMEOUT = 60 * 60
IDLE_SECONDS = sign_in.idle_seconds(variable("IDLE_MINUTES", "30"))
TWO_FACTOR_REQUIRED = sign_in.is_required(variable("TWO_FACTOR", "optional"))
OIDC_ISSUER = variable("OIDC_ISSUER").rstrip("/")
OIDC_NAME = variable("OIDC_NAME", "your institution")
SOCIALACCOUNT_PROVIDERS = sign_in.providers(
    OIDC_ISSUER, variable("OIDC_CLIENT_ID"), variable("OIDC_CLIENT_SECRET")
)
if OIDC_ISSUER:
    INSTALLED_APPS.append("allauth.socialaccount.providers.openid_connect")
SOCIALACCOUNT_ADAPTER = "trialweb.accounts.adapters.SingleSignOn"
ACCOUNT_ADAPTER = "trialweb.accounts.adapters.Accounts"
ACCOUNT_EMAIL_VERIFICATION = "none"
# None is by address, which everyone behind a proxy shares.
ACCOUNT_RATE_LIMITS = {
    "login": None,
    "login_failed": "5/15m/key",
    "reset_password": "3/h/key",
    "refusal_noted": "10/h/key",
}
MFA_ADAPTER = "trialweb.accounts.adapters.TwoFactor"
MFA_TOTP_ISSUER = "trialweb"
MFA_TOTP_TOLERANCE = 1
CACHES = {
    "default": {
        "BACKEND": "django.core.cache.backends.db.DatabaseCache",
        "LOCATION": "accounts_cacheentry",
        "KEY_FUNCTION": sign_in.cache_key,
        # A full cache drops entries, and a lock-out with them.
        "OPTIONS": {"MAX_ENTRIES": 1_000_000},
    }
}
# Messages carry new tokens, which must not be written to the database.
MESSAGE_STORAGE = "django.contrib.messages.storage.cookie.CookieStorage"

TIME_ZONE = "UTC"
USE_I18N = False

LOG_LEVEL = configuration.log_level(variable("LOG_LEVEL", "warning"))
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"json": {"()": "trialweb.server.logs.Formatter"}},
    "handlers": {"console": {"class": "logging.StreamHandler", "formatter": "json"}},
    "root": {"handlers": ["console"], "level": "WARNING"},
    "loggers": {
        "trialweb": {"level": LOG_LEVEL},
        "workers": {"level": LOG_LEVEL},
        "django": {"handlers": [], "level": "ERROR"},
        # It warns whenever requests wait for a thread, as they do each time a scan loads.
        "waitress.queue": {"level": "ERROR"},
    },
}
