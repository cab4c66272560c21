# Reported when the work budget of a message did not cover all candidates of some detector.
kind: unscanned
detectors:
  - id: work-limit
