"""The keyphrase knowledge base of Duque et al. (2021), as it serves."""

from codalta.mentions.keyphrases.knowledge import STAGE, Keyphrase, KnowledgeBase

__all__ = ["STAGE", "Keyphrase", "KnowledgeBase"]
