# Credentials. docs/scanning.md explains the keys under "Built-in detectors".
# Lengths have no upper bound where a provider says that its tokens may grow.
kind: secret
check: unmasked
fragments:
  alnum: '[A-Za-z0-9]'
  hex: '[0-9a-f]'
  base64: '[A-Za-z0-9+/]'
  base64url: '[A-Za-z0-9_-]'
  # An assignment operator in code, JSON or Markdown, or between the members `name` and `value`.
  assigned: |-
    (["'`]?(\*\*)?[ \t]{0,8}(:|=|=>|:=)(\*\* )?[ \t]{0,8}["'`]?|["']?,?\s*["']?[Vv]alue["']?: ?["']?)
  # The body of a PEM block whose lines start with a comment marker, a line number or a file name.
  prefixed_body: '\s*[^\n"]*<base64>{40}[^"]*?-----END[A-Z0-9 ]*-----'
  # A call, a generic type or a path in source code.
  code: '\(|<[''A-Z]|::'
  opaque: '[A-Za-z0-9_+/~-][A-Za-z0-9_+/~.-]{14,}[A-Za-z0-9_+/~-]={0,2}'

detectors:
  - id: private-key
    anchor: '-----BEGIN '
    rest: |-
      ([A-Z0-9]+ ){0,2}PRIVATE KEY( BLOCK)?-----(<prefixed_body>|[\s",]*([A-Za-z-]+: [^\n"]*\s+)*
      <base64>{16}([A-Za-z0-9+/=\s]|",\s*")*(-----END[A-Z0-9 ]*-----)?)
  - id: private-key-base64 # as in a kubeconfig
    anchor: '\bLS0tLS'
    rest: '1CRUdJTiB(QUklWQVRF|SU0EgUFJJVkFURS|FQyBQUklWQVRF|PUEVOU1NIIFBSSVZBVEU)<base64>{40,}={0,2}'
  - { id: putty-private-key, anchor: 'private-lines', gap: ': [0-9]+\s+', rest: '(<base64>{20,}=*\s*)+' }
  - { id: age-secret-key, anchor: 'AGE-SEC', rest: 'RET-KEY-(PQ-)?1[0-9A-Z]{58}' }
  - { id: jwt, anchor: 'eyJ', rest: '<base64url>{8,}\.<base64url>{3,}\.<base64url>*(\.<base64url>+){0,2}' }
  - { id: url-password, anchor: '[^@\s]@', parser: url_password }
  - id: authorization-header
    anchor: '\bbearer '
    gap: ''
    rest: <opaque>
    check: random
  - id: authorization-scheme
    anchor: 'orization'
    gap: '<assigned>(?i:(token|api-?key|key|bot|ssws|oauth) (token=)?)'
    rest: <opaque>
    not_before: <code>
    check: random
  - id: curl-password
    anchor: '\bcurl '
    gap: '([^\s;|&]+( +| \\\s+)){0,12}?(-u|--user) ["'']?[^\s:"''$]{1,64}:'
    rest: '[^\s"''`:\\]{6,128}'
    check: password
  - id: basic-credentials
    anchor: '\bbasic |"auth"'
    gap: '(: ?")?'
    rest: '<base64>{8,}={0,2}'
    check: basic_credentials
  - id: assigned-key
    anchor: '[a-z0-9_.-]key|(api|access|secret|private|account|master|signing|ion|license) key|secret|credential|(api|access|auth|refresh|private|session|bot|bearer|security|secret)[_ -]?token'
    parser: assignment
  - id: token-option
    anchor: '-token'
    gap: '[ =]["'']?'
    rest: <opaque>
    only_after: '--((api|access|auth)-)?token[ =]["'']?'
    check: random
  - { id: assigned-variable, anchor: token, parser: token_assignment }
  - { id: assigned-password, anchor: 'passw(or)?d|passphrase|pwd|(_|db)pass', parser: assignment }
  - { id: cookie-session-value, anchor: cookie, parser: cookie_header }
  - { id: snapshot-password, anchor: 'textbox "', parser: snapshot_field }
  - id: tagged-password
    anchor: 'passw(or)?d>'
    gap: ''
    rest: '[^\s<>]{6,128}'
    not_before: '[^<]|<[^/]|$' # anything but a closing tag
    check: password
  - id: stated-password
    anchor: 'passw(or)?d is'
    gap: ':? ["''`]?'
    rest: '[^\s"''`<>,\\]{8,128}'
    check: strong_password

  - { id: 1password-service-account, anchor: '\bops_ey', rest: 'J[A-Za-z0-9+/_-]{100,}=*' }
  - { id: airtable-token, anchor: '\bpat', rest: '<alnum>{14}\.<hex>{64}\b' }
  - { id: alibaba-access-key, anchor: '\bLTAI', rest: '<alnum>{12,20}\b' }
  - { id: anthropic-key, anchor: 'sk-ant-', rest: '[a-z]+[0-9]{2}-<base64url>{20,}' }
  - { id: atlassian-token, anchor: '\bAT[AC]T', rest: 'T3[A-Za-z0-9_=-]{60,}', check: random }
  - { id: aws-access-key, anchor: '\bA(KI|SI|BI|CC)A', rest: '[A-Z0-9]{16}\b' }
  - { id: aws-bedrock-key, anchor: '\bABSK|bedrock-api-key-YmV', prefilter: '\bABSK|-YmV', rest: '<base64>{100,}={0,2}' }
  - { id: azure-client-secret, before: '[A-Za-z0-9_~.-]{3}[78]', anchor: 'Q~', rest: '[A-Za-z0-9_~.-]{31,34}' }
  - { id: azure-key, before: '<base64>{52}', anchor: 'JQQJ', rest: '9[9D]<base64>{26,30}={0,2}' }
  - { id: bitbucket-app-password, anchor: '\bATBB', rest: '<alnum>{28,}', check: random }
  - { id: brevo-key, anchor: 'xkeysib', rest: '-<hex>{64}-<alnum>{16}' }
  - { id: buildkite-token, anchor: '\bbk', rest: '(ua|a[ajr]|ct|pa?t|ps)_[A-Za-z0-9_.-]{39,}<base64url>', check: random }
  - { id: circleci-token, anchor: '\bCCIP', rest: '(AT|RJ)_<alnum>{20,24}_<hex>{40}' }
  - { id: cloudflare-token, anchor: '\bcf(k|[au]t)_', rest: '<alnum>{40,}' }
  - { id: crates-io-token, anchor: '\bcio', rest: '<alnum>{32}\b', check: random }
  - { id: databricks-token, anchor: '\bdapi', rest: '<hex>{32}(-[0-9])?\b' }
  - { id: datadog-token, anchor: '\bdd(pa|sa|ap)', rest: '[tp]_(<alnum>+_)?<alnum>{30,}' }
  - { id: digitalocean-token, anchor: '\bdo[opr]_v', rest: '1_<hex>{64}' }
  - { id: discord-webhook, before: 'discord(app)?\.com/api/web', anchor: 'hooks/[0-9]', rest: '[0-9]{16,}/<base64url>{60,}' }
  - { id: docker-token, anchor: 'dckr_', rest: '[op]at_<base64url>{24,}' }
  - { id: doppler-token, anchor: '\bdp\.', rest: '(pt|st|ct|sa|said|scim|audit)\.([a-z0-9_-]{2,35}\.)?<alnum>{40,}' }
  - { id: dropbox-token, anchor: '\bsl\.', rest: '(u\.)?<base64url>{130,}' }
  - { id: dynatrace-token, anchor: '\bdt0', rest: '[a-z][0-9]{2}\.[A-Z0-9]{8,24}\.[A-Z0-9]{64}' }
  - { id: figma-token, anchor: '\bfigd_', rest: '<base64url>{38,}' }
  - { id: fly-io-token, anchor: '\bf(m2|m1[ar]|o1)_', rest: '[A-Za-z0-9+/_-]{40,}={0,2}', check: random }
  - { id: github-token, anchor: 'gh[pousr]_', rest: '[0-9]+_<base64url>{8,}(\.<base64url>{8,}){2}|<alnum>{30,}' }
  - { id: github-fine-grained-token, anchor: 'github_p', rest: 'at_[A-Za-z0-9_]{40,}' }
  - { id: gitlab-token, anchor: '\bgl(pat|dt|rtr?|ptt|cbt|ft|ffct|wt|oas|soat|imt|agent)-', rest: '<base64url>{20,}((\.[0-9a-z]{2})?\.[0-9a-z]{9}\b)?' }
  - { id: google-api-key, anchor: '\bAIza', rest: '<base64url>{35}' }
  - { id: google-auth-key, anchor: '\bAQ\.', rest: '<base64url>{40,}', check: random }
  - { id: google-oauth-secret, anchor: 'GOCSP', rest: 'X-<base64url>{24,}' }
  - { id: google-oauth-token, anchor: '\bya29\.', rest: '([a-z]\.)?<base64url>{30,}' }
  - { id: google-refresh-token, anchor: '\b1//0', rest: '<base64url>{40,}', check: random }
  - { id: grafana-token, anchor: '\bgl(sa|c)_', rest: '[A-Za-z0-9+/_]{32,}={0,2}' }
  - { id: groq-key, anchor: '\bgsk_', rest: '<alnum>{48,}' }
  - { id: heroku-token, anchor: '\bHRKU', rest: '-<base64url>{36,}' }
  - { id: hubspot-token, anchor: '\bpat-', rest: '(na|eu|ap)[0-9]-<hex>{8}(-<hex>{4}){3}-<hex>{12}' }
  - { id: hugging-face-token, anchor: '\bhf_', rest: '(oauth_)?<alnum>{34,}' }
  - { id: langsmith-key, anchor: '\blsv2', rest: '_(pt|sk)_<hex>{32}_<hex>{10}' }
  - { id: linear-key, anchor: '\blin_', rest: '(api|oauth)_<alnum>{40,}' }
  - { id: mailchimp-key, before: '\b<hex>{32}', anchor: '-us[0-9]', rest: '[0-9]?\b' }
  - { id: mailgun-key, anchor: '\bkey-', rest: '<hex>{32}\b', not_after: '[-/]' }
  - { id: mapbox-secret-token, anchor: '\b[st]k\.ey', rest: 'J<base64url>{20,}\.<base64url>{20,}' }
  - { id: netlify-token, anchor: '\bnf[pcoub]_', rest: '<alnum>{36,}' }
  - { id: new-relic-key, anchor: '\bNRAK', rest: '-[A-Z0-9]{27}' }
  - { id: notion-token, anchor: '\b(ntn|secret)_', rest: '<alnum>{43,}' }
  - { id: npm-token, anchor: '\bnpm_', rest: '<alnum>{36,}' }
  - { id: nvidia-key, anchor: '\bnvapi', rest: '-<base64url>{60,}' }
  - { id: openai-key, anchor: '\bsk-', rest: '(proj|svcacct|admin)-<base64url>{20,}|<alnum>{32,}' }
  - { id: openrouter-key, anchor: '\bsk-or', rest: '-v1-<hex>{64}' }
  - { id: perplexity-key, anchor: '\bpplx', rest: '-<alnum>{48,}' }
  - { id: pinecone-key, anchor: '\bpc(sk|key)', rest: '_[A-Za-z0-9_-]{40,}', check: random }
  - { id: planetscale-token, anchor: '\bpsca', rest: 'le_(tkn|pw|oauth)_<base64url>{32,}' }
  - { id: postman-key, anchor: '\bPMAK', rest: '-<hex>{24}-<hex>{34}' }
  - { id: pulumi-token, anchor: '\bpul-', rest: '<hex>{40}' }
  - { id: pypi-token, anchor: '\bpypi-A', rest: 'g<base64url>{83,}' }
  - { id: replicate-token, anchor: '\br8_', rest: '<alnum>{37,}' }
  - { id: rubygems-key, anchor: 'gems_', before: ruby, rest: '<hex>{48}' }
  - { id: salesforce-session, before: '\b00D<alnum>{12,15}', anchor: '!A', rest: '[A-Za-z0-9._]{80,}' }
  - { id: sendgrid-key, anchor: '\bSG\.', rest: '<base64url>{20,24}\.<base64url>{39,}' }
  - { id: sentry-token, anchor: '\bsntry', rest: '[suaim]_[A-Za-z0-9+/=_]{60,}' }
  - { id: shopify-token, anchor: '\bshp', rest: '(at|ca|pa|ss|ua)_[0-9a-fA-F]{32}' }
  - { id: slack-token, anchor: 'xox[abeprscd]|\bx(app|wfp)', rest: '(\.xox[bp])?-[0-9]+-[A-Za-z0-9-]{10,}' }
  - { id: slack-webhook, anchor: 'hooks\.sl', rest: 'ack\.com/(services|workflows|triggers)/[A-Z0-9]+/[A-Za-z0-9/]{24,}' }
  - { id: sonar-token, anchor: '\bsq[upa]_', rest: '<hex>{40}' }
  - { id: square-token, anchor: '\bsq0', rest: '(atp|csp)-<base64url>{22,}' }
  - { id: stripe-key, anchor: '\b[sr]k_', rest: '(live|test|org(_live|_test)?)_<alnum>{16,}' }
  - { id: stripe-webhook-secret, anchor: '\bwhsec', rest: '_<base64>{24,}={0,2}' }
  - { id: supabase-key, anchor: '\bsb(p_|_se)', rest: '(oauth_|v0_)?<hex>{40}|cret_<base64url>{24,}' }
  - { id: tailscale-key, anchor: '\btskey', rest: '-[a-z]+-<alnum>{8,}-<alnum>{16,}' }
  - { id: tavily-key, anchor: '\btvly', rest: '-((dev|prod)-)?<base64url>{32,}', check: random }
  - { id: telegram-bot-token, before: '[0-9]{7,11}', anchor: '[0-9]:AA', rest: '<base64url>{32,33}' }
  - { id: terraform-token, before: '<alnum>{14}', anchor: '\.atlasv', rest: '1\.<base64url>{60,}' }
  - { id: twilio-key, anchor: '\bSK<hex>{2}', rest: '<hex>{30}\b' }
  - { id: vault-token, anchor: '\bhv[sbr]\.', rest: '<base64url>{24,}' }
  - { id: vercel-token, anchor: '\bvc[piark]_', rest: '<alnum>{24,}', check: random }
  - { id: xai-key, anchor: '\bxai-', rest: '<alnum>{60,}' }
