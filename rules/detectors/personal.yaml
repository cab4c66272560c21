# Personal data. docs/scanning.md explains the keys under "Built-in detectors".
fragments:
  # An accented, Greek or Cyrillic letter.
  letter: '[\xC3-\xD4][\x80-\xBF]'
  # The separator between a label and its value, in prose, JSON, XML or a table.
  is: '(?i:(s|[ _-]?(number|num|no|nr)s?)?( ?\([a-z]{1,10}\))?[\s"'':=#.>*|\[{-]{0,40}((is|was|value)[\s"'':=]{1,6})?)'
  # The suffix of a name that indicates that the following number is not personal data.
  other_number: |-
    ((\b|_)(?i:u?u?ids?|ts|key|ref|sha|seq|pk|ns|date|count|order|part)|_(?i:at)|[a-z](Ids?|IDs?|At|Key|Date|Count|Order|Part)
    |(?i:time|stamp|hash|version|cursor|offset|size|bytes|nonce|seed|serial|isbn|imei|sku|invoice|tracking|ticket|build))
    (?i:[ _-]?(number|no\.?))?[\s"'':=#\[]{1,6}
  # The number is a substring of a longer token, a path or a decimal.
  joined_before: '[A-Za-z0-9][-./_]|[0-9][:,]'
  joined_after: '[-._][0-9]|[-_][0-9A-Za-z]*[0-9]'
  # A hex dump byte that contains a letter, and so cannot be decimal.
  hex_byte: '([0-9][A-Fa-f]|[A-Fa-f][0-9])'
  hex_word: '(<hex_byte>[0-9A-Fa-f]{2}|[0-9A-Fa-f]{2}<hex_byte>)'
  digit_groups: '(\([0-9]{1,5}\)[ .-]?|0[0-9]{2,4} ?/ ?)?[0-9]{1,15}([ .-]?\([0-9]{1,5}\)[ .-]?[0-9]{1,10})?([ .-][0-9]{1,10}){0,6}'
  extension: '( ?(x|ext\.? ?)[0-9]{1,6})?'
  phone: '\+?<digit_groups><extension>\b'

detectors:
  - id: email
    kind: email
    before: '([A-Za-z0-9_]|<letter>)([A-Za-z0-9_.%+-]|<letter>|''[A-Za-z])*'
    anchor: '(@|%40)'
    prefilter: '[^@\s]@|%40'
    rest: '(([A-Za-z0-9-]|<letter>)+\.)+(xn--[a-z0-9]+|([A-Za-z]|<letter>){2,})'
    not_after: '://[^\s/:@"]*:' # a password
    check: email

  - id: phone-international
    kind: phone
    anchor: '\B\+ ?\(?[1-9]'
    rest: '[0-9]{0,14}\)?([ .-]?\([0-9]{1,5}\))?([ ./-]?[0-9]{1,10}){0,7}<extension>\b'
    not_after: '[0-9)] |[+/]' # a sum, or base64
    not_before: ':[0-9]|[+/=][A-Za-z0-9+/=]'
    check: international_phone
  - id: phone-url-encoded
    kind: phone
    anchor: '[=:]%2B'
    gap: ''
    rest: '[1-9][0-9]{9,14}\b'
    not_before: '%'
    check: international_phone
  - id: phone-exit-code
    kind: phone
    anchor: '\b00[2-9][0-9]{1,2} [1-9]'
    rest: '[0-9]{0,3}( [0-9]{6,8}|( [0-9]{2,4}){1,2} [0-9]{3,4})\b'
    not_after: '<joined_before>|[0-9] '
    not_before: '<joined_after>|[: ][0-9]'
    check: phone
  - id: phone-area-code # as in Brazil and Russia
    kind: phone
    anchor: '\([1-9][0-9]{1,2}\) ?[0-9]{3}'
    prefilter: '\) ?[0-9]{3}'
    rest: '([0-9]{2}-[0-9]{4}|-[0-9]{2}-[0-9]{2})\b'
    not_after: '\w'
    not_before: '<joined_after>'
  - id: phone-north-american
    kind: phone
    before: '(\b(00)?1[ .-]?)?'
    anchor: '(\([2-9][0-9]{2}\)[ -]?[0-9]{3}[ .-]|\b[2-9][0-9]{2}(-[0-9]{3}-|\.[0-9]{3}\.))[0-9]'
    prefilter: '(\)[ -]?|[0-9][.-])[0-9]{3}[ .-][0-9]'
    rest: '[0-9]{3}<extension>\b'
    not_after: '<joined_before>|<other_number>'
    not_before: '<joined_after>'
  - id: phone-national
    kind: phone
    anchor: '(\b0[1-9]([0-9]{0,3}[ .-]|[0-9]{1,3}/)|\(0[1-9][0-9]{0,3}\) ?)[0-9]{2}[0-9 .-]'
    prefilter: '(\b0[0-9]([0-9]+[ ./-]|[ .])|\(0[0-9]+\) ?)[0-9]{2}[0-9 .-]|\b0[0-9]-[0-9]{3}'
    rest: '[0-9]{0,6}([ .-][0-9]{2,4}){0,3}\b'
    not_after: '<joined_before>|<other_number>|[0-9] |\b<hex_byte> '
    not_before: '<joined_after>|[: ][0-9]| <hex_byte>\b'
    check: national_phone
  - id: phone-labelled
    kind: phone
    anchor: 'phone|telefon|l\xC3\xA9fon|mobile|whatsapp|msisdn|(\b|_)(tel|cell|fax)'
    gap: '(?i:[eo]|nummer|[ _-]?([0-9]|home|work|mobile|office))??<is>(("?(type|label)": ?"[A-Za-z]+", ?")?number": ?"?)?'
    rest: '<phone>'
    not_after: '(?i:(\bi|head|micro|ear|smart)phones?) '
    not_before: '[:/][0-9]'
    check: phone
  - id: phone-in-sentence
    kind: phone
    anchor: '\b(call|dial|ring|text|sms|reach|contact|answer|messag|desk|office)'
    gap: '(?i:(e|s|es|ed|ing)?(( [a-z]{1,10}){0,2} (at|on|to)| me| us)?:? )'
    rest: '<phone>'
    not_before: '[:/][0-9]'
    check: grouped_phone
  - id: phone-own-number
    kind: phone
    anchor: '(\bmy |\bhis |\bher |contact[ _]?)nu'
    gap: '(?i:m(ber)?)<is>'
    rest: '<phone>'
    not_before: '[:/][0-9]'
    check: grouped_phone
  - id: phone-before-label
    kind: phone
    before: '\+?(\([0-9]{1,5}\) ?|\b)([0-9]{1,10}[ .-]){0,5}[0-9]{0,10}'
    anchor: '[0-9][ -]\(?(?i:office|fax|mobile|cell|home|work)'
    rest: '\)|[\n",;\\]|$'
    not_after: '<joined_before>'
    check: grouped_phone

  - id: card
    kind: card
    anchor: '\b[2-6][0-9]{3}([0-9]{10}|[ -][0-9]{4}[ -][0-9]{4}[ -]|[ -][0-9]{6}[ -])'
    rest: '[0-9]{0,5}([ -][0-9]{3})?\b'
    not_after: '[A-Za-z0-9][-./_]|<other_number>|\b<hex_word> ([0-9]{4} )+|(\b<hex_word> ){2}'
    not_before: '<joined_after>|( [0-9]{4})+ <hex_word>\b|( <hex_word>){2}\b'
    check: issued_card
  - id: card-labelled
    kind: card
    anchor: 'card|maestro|(\b|_)(cc|pan|visa|amex)'
    gap: '(?i:<is>|[ .?,:#]{1,3}((number|no|is|was|on|file|reads)[ .?,:#]{1,3}){0,4})'
    rest: '[0-9]{12,19}\b|[0-9]{4}([ .-][0-9]{3,6}){2,4}\b'
    check: card

  - id: iban
    kind: iban
    anchor: '\b[A-Za-z]{2}[0-9]{2}'
    rest: '([ -]?[A-Za-z0-9]){11,30}\b'
    check: iban

  - id: us-ssn
    kind: ssn
    anchor: '\b[0-9]{3}-[0-9]{2}-[0-9]{3}'
    prefilter: '[0-9]-[0-9]{2}-[0-9]{3}'
    rest: '[0-9]\b'
    not_after: '[A-Za-z0-9][-./_]|<other_number>'
    not_before: '<joined_after>'
    check: us_ssn
  - id: us-ssn-labelled
    kind: ssn
    anchor: '(\b|_)ssn|social[ _-]?s'
    gap: '(?i:ec(urity)?)?<is>'
    rest: '[0-9]{3}[ .-]?[0-9]{2}[ .-]?[0-9]{4}\b'
    check: us_ssn

  - id: ipv4
    kind: ip
    anchor: '\b[0-9]{1,3}\.[0-9]{1,3}\.[0-9]{1,3}\.[0-9]'
    prefilter: '[0-9]\.[0-9]+\.[0-9]+\.[0-9]'
    rest: '[0-9]{0,2}\b'
    not_after: |-
      [0-9A-Za-z]\.|[A-Za-z]-|[A-Z][A-Za-z]*/|[=~<>]= ?|\^|\xC2\xA7 ?
      |(?i:versions?|\bver|\bv|\brev|build|release|firmware|section|clause|chapter|\boid)[\s"'':=>.(]{1,6}
    not_before: '\.[0-9]|[-+](?i:alpha|beta|rc|dev|pre|snapshot)|\.(?i:jar|zip|tar|dll|exe|final|release)'
    check: ipv4
  - id: ipv4-labelled # with parts as low as those of a version or a section
    kind: ip
    anchor: '\b[0-9]\.[0-9]{1,2}\.[0-9]{1,2}\.[0-9]'
    prefilter: '[0-9]\.[0-9]+\.[0-9]+\.[0-9]'
    rest: '[0-9]?\b'
    only_after: |-
      (://|@|((\b|_)(?i:ip(v4)?s?|src|dst|ping|ssh|inet|peer|dns)|(?i:-for|(connection|request|login|traffic)s? (from|to))|[a-z]I[Pp]s?|(?i:addr(ess(es)?)?|host(name)?|\bserver|client|remote|proxy|gateway|origin))
      ( is)?[\s"':=>\[(]{1,6})
    not_before: '\.[0-9]'
    check: version_like_ipv4
  - id: ipv6
    kind: ip
    anchor: '\b[0-9A-Fa-f]{4}:[0-9A-Fa-f]{0,4}:'
    prefilter: '\b[23f][0-9a-f]{3}:[0-9a-f]*:'
    rest: '[0-9A-Fa-f:]{0,33}[0-9A-Fa-f]\b'
    not_after: '\b[0-9A-Fa-f]{1,4}::?'
    not_before: ':[0-9A-Fa-f]'
    check: ipv6

  # Numbers with a distinctive format match anywhere; the others match only after their label.
  - { id: br-cpf, kind: national_id, before: '\b[0-9]{3}\.[0-9]{3}', anchor: '\.[0-9]{3}-', rest: '[0-9]{2}\b', check: br_cpf }
  - { id: br-cpf-labelled, kind: national_id, anchor: '(\b|_)cpf', gap: <is>, rest: '[0-9]{11}\b', check: br_cpf }
  - id: cn-resident-id # One in 10,000 ids of 18 digits is valid, so it needs Chinese text or a label.
    kind: national_id
    anchor: '\b[1-8][0-9]{5}(19|20)[0-9]{2}[01][0-9][0-3][0-9]{4}'
    prefilter: '\b[0-9]{6}[12][09][0-9]{9}'
    rest: '[0-9Xx]\b'
    only_after: '([\xE4-\xE9][\x80-\xBF]{2}|(?i:id[ _-]?(card|num|no)|identity|resident|citizen|national|shenfen|sfz|chin(a|ese)))[^\n]{0,48}'
    not_after: '[A-Za-z0-9][-./_]'
    check: cn_resident_id
  - id: cn-resident-id-with-letter
    kind: national_id
    anchor: '\b[1-8][0-9]{5}(19|20)[0-9]{2}[01][0-9][0-3][0-9]{4}'
    prefilter: '\b[0-9]{6}[12][09][0-9]{9}'
    rest: '[Xx]\b'
    not_after: '[A-Za-z0-9][-./_]|<other_number>'
    check: cn_resident_id
  - id: it-fiscal-code
    kind: national_id
    anchor: '\b[A-Z]{6}[0-9]{2}[A-EHLMPR-T][0-9]{2}[A-Z][0-9]{3}'
    prefilter: '[a-z][0-9]{2}[a-z][0-9]{3}'
    rest: '[A-Z]\b'
    check: it_fiscal_code
  - { id: au-tfn, kind: national_id, anchor: '(\b|_)tfn|tax[ _]?file', gap: <is>, rest: '[0-9]{3}( ?[0-9]{3}){2}\b', check: au_tfn }
  - { id: ca-sin, kind: national_id, anchor: '(\b|_)sin|social[ _]?i', gap: '(?i:nsurance)?<is>', rest: '[0-9]{3}([ -]?[0-9]{3}){2}\b', check: luhn }
  - { id: de-tax-id, kind: national_id, anchor: 'steuer|\bidnr', gap: '(?i:[ _-]?id(entifikationsnummer|nr)?)?<is>', rest: '[1-9][0-9]( ?[0-9]{3}){3}\b', check: de_tax_id }
  - { id: es-dni, kind: national_id, anchor: '(\b|_)(dni|nie|nif)', gap: '<is>(es )?', rest: '[0-9XYZ][0-9]{7}-?[A-Z]\b', check: es_dni }
  - { id: fr-nir, kind: national_id, anchor: '(\b|_)(nir|insee)|sociale', gap: <is>, rest: '[12]( ?[0-9]){14}\b', check: fr_nir }
  - { id: in-aadhaar, kind: national_id, anchor: 'aadha', gap: '(?i:a?r( card)?)<is>', rest: '[2-9][0-9]{3}([ -]?[0-9]{4}){2}\b', check: verhoeff }
  - { id: nl-bsn, kind: national_id, anchor: '(\b|_)bsn|burgers', gap: '(?i:ervicenummer)?<is>', rest: '[0-9]{9}\b', check: nl_bsn }
  - { id: pl-pesel, kind: national_id, anchor: 'pesel', gap: <is>, rest: '[0-9]{11}\b', check: pl_pesel }
  - { id: se-personnummer, kind: national_id, anchor: 'personn', gap: '(?i:ummer)<is>', rest: '(19|20)?[0-9]{6}[-+]?[0-9]{4}\b', check: se_personnummer }
  - { id: uk-nhs, kind: national_id, anchor: '(\b|_)nhs', gap: <is>, rest: '[0-9]{3}[ -]?[0-9]{3}[ -]?[0-9]{4}\b', check: uk_nhs }
