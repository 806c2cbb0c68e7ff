"""The acpmux client."""
