"""Combines the safety classifier with the listed phrases and the moderation endpoint's result."""

import hashlib
import threading

from cachetools import LRUCache, cachedmethod

from cuecard.language.disclosure import is_disclosure
from cuecard.language.phrase_matcher import get_phrase_matcher
from cuecard.messages.cues import SafetyCategory
from cuecard.messages.turn_traces import SafetyResult
from cuecard_prompt.scenarios.agent_config import Agent
from cuecard_prompt.understanding.safety_classifier import SafetyClassifier, SafetyScores

MAX_CACHED_TEXT_COUNT = 1024
FLAGGED_THRESHOLD_RATIO = 0.75
"""Scales the distress threshold for text that would otherwise be refused."""


class SafetyScreen:
    """Decides whether an utterance is distress, unsuitable or ordinary. Any thread may call it."""

    def __init__(self, classifier: SafetyClassifier) -> None:
        self._classifier = classifier
        self._cache: LRUCache[bytes, SafetyScores] = LRUCache(MAX_CACHED_TEXT_COUNT)
        self._cache_condition = threading.Condition()

    def screen_text(
        self, text: str, language: str, agent: Agent, concern: SafetyCategory | None = None
    ) -> SafetyResult | None:
        """Return the most severe finding, or None if nothing screens `text`.

        `concern` is the moderation endpoint's category, which applies even with the screen off.
        """

        def find_phrase(category: SafetyCategory, extra_phrases: list[str]) -> SafetyResult | None:
            safety_filter = agent.build_screen(language, extra_phrases)
            if phrase := safety_filter and safety_filter.find_phrase(text, category):
                return SafetyResult(category=category, tier="phrase", source=phrase)
            if concern == category:
                return SafetyResult(category=category, tier="moderation", source="moderation")
            return None

        safety = agent.safety
        if distress := find_phrase("distress", safety.distress):
            return distress
        flagged = find_phrase("unsuitable", safety.unsuitable)
        if not (flagged or (safety.screen and text)):
            return None
        if flagged:
            # An operator's own phrase may be any unwanted topic, so "I like ..." is no disclosure.
            is_harm_topic = find_phrase("unsuitable", []) is not None
            if is_disclosure(text, language, is_harm_topic=is_harm_topic):
                return flagged.model_copy(update={"category": "distress"})
        allowed_phrases = get_phrase_matcher(tuple(safety.allow), language)
        scores = self._score_text(allowed_phrases.remove_matches(text))
        threshold = self._classifier.threshold * (FLAGGED_THRESHOLD_RATIO if flagged else 1)
        category = scores.select_category(threshold)
        if category == "distress":
            source, score = scores.distress_label, scores.distress
        elif flagged:
            return flagged
        else:
            source, score = category or "ordinary", max(scores.distress, scores.unsuitable)
        return SafetyResult(
            category=category, tier="embedding", source=source, score=round(score, 3)
        )

    # A commit or a repeated request reuses the draft's scores, and waits for them if necessary.
    # The key is a digest, so that no transcript is retained.
    @cachedmethod(
        lambda self: self._cache,
        key=lambda _, text: hashlib.sha256(text.encode(errors="replace")).digest(),
        condition=lambda self: self._cache_condition,
    )
    def _score_text(self, text: str) -> SafetyScores:
        return self._classifier.score_text(text)
