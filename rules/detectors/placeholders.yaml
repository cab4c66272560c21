# Detects redaction placeholders, so that a call that contains one can be refused. These findings
# are never recorded.
kind: placeholder
detectors:
  - { id: placeholder-text, anchor: 'weir-red', rest: '(?i:acted-[a-z0-9])' }
  - { id: placeholder-number, anchor: '\b99990', rest: '9999[0-9]{6}\b', not_after: '[0-9]\.' }
  - { id: placeholder-ipv4, anchor: '\b249\.', rest: '24[0-9]\.[0-9]{1,3}\.[0-9]{1,3}\b', not_after: '[0-9]\.' }
  - { id: placeholder-ipv6, anchor: '\b100::', rest: 'dead:' }
  - { id: placeholder-date, anchor: '\b1111-', rest: '11-11(\b|T)', not_after: '[0-9A-Za-z]-' }
  - { id: placeholder-uuid, anchor: '-dead-', rest: '4bad-8bad-' }
