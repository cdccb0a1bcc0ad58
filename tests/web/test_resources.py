"""Tests that the public resources do not follow changes to internal classes."""

import pytest
from pydantic import ValidationError

from cuecard.messages.base import Payload
from cuecard.messages.vision import Identification
from cuecard_web import resources


def test_a_new_internal_field_is_not_published():
    class ScoredIdentification(Identification):
        score: float

    message = ScoredIdentification(user="ana", faces=1, score=0.9)
    resource = resources.IdentificationResource.model_validate(message)
    assert resource.model_dump() == {"user": "ana", "faces": 1}


def test_a_renamed_internal_field_fails_validation():
    class RenamedIdentification(Payload):
        user_id: str
        faces: int

    with pytest.raises(ValidationError, match="user"):
        resources.IdentificationResource.model_validate(
            RenamedIdentification(user_id="ana", faces=1)
        )


def test_no_resource_field_has_a_default_that_could_hide_a_rename():
    optional_fields = [
        (model.__name__, name)
        for model in vars(resources).values()
        if isinstance(model, type) and issubclass(model, resources.Resource)
        for name, field in model.model_fields.items()
        if not field.is_required()
    ]
    assert optional_fields == []
