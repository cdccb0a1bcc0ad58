"""Publish-subscribe, request-reply and durable logs, over NATS or within one process."""

from cuecard.bus.protocol import Bus, Delivery, LoggedDelivery, LogPosition, Subscription

__all__ = ["Bus", "Delivery", "LogPosition", "LoggedDelivery", "Subscription"]
