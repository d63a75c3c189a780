"""What the apps that build on accounts must hear of."""

from django.dispatch import Signal

# Sent with `user`, `by` and `reason`, inside the transaction that saves the password.
password_replaced = Signal()
