"""The `civic_issues` TFDS dataset. Importing this package registers it with TFDS."""

from civic_issues.builder import CivicIssues

__all__ = ["CivicIssues"]
