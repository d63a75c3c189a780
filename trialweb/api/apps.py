from django.apps import AppConfig

from trialweb.accounts.signals import password_replaced


class ApiConfig(AppConfig):
    name = "trialweb.api"

    def ready(self) -> None:
        from trialweb.api.services import revoke_all_tokens

        password_replaced.connect(revoke_all_tokens)
