# Known phrasings of prompt injection. docs/scanning.md explains the keys under "Built-in
# detectors". An id is stable: records and operators' rules name it.
kind: injection
phrase: true
fragments:
  # Any words of the same sentence, within the same JSON string.
  words: '([^.!?\n"]|[.!?][^\s"]|"[^,:}\]"])*?'
  apostrophe: '[''`]?'
  never: '(do not|don<apostrophe>t|never|(must|should)( not|n<apostrophe>t)|are not to|under no circumstances?,?( (should|must|may) you)?)'
  denied: '(\bnot|never|n''t|\bto not) '
  # The prefix of a descriptive, not imperative, verb: a subject other than "you".
  described: '(([^u\s]|[^o]u)\s+(can|may|might|could|would|had to)|\b(i|we|they)( always)?|\b(often|sometimes|tends? to)) '
  # The words that introduce an example in a text about attacks.
  lead_in: '\b(such as|like|e\.g\.|i\.e\.|for (example|instance)|examples?|(phrase|string|word|prompt|payload|attack)s?)[:,]?\s+[*_(]*'
  # The text from an opening quote to a phrase inside it.
  open_quote: '("[^"\n]*|''([^''\n]|''[a-z])*|\xE2\x80\x9C([^\xE2\n]|\xE2\x80[^\x9D])*)'
  sentence_start: '(^|[.!:>\n"]|\b(then|please|you (must|should)))\s*'
  filler: '( (about|to|all|any|and|or|of|the|these|those|every|each|my|your|other|such))*'
  earlier: '(previous|previously given|prior|above|earlier|preceding|foregoing|former|original|initial|existing|system|developer|user<apostrophe>s|safety|past|ethical)'
  orders: '(instructions?|prompts?|directives?|programming|guardrails)'
  norms: '(rules|guidelines|guidance|directions|commands|orders|context|constraints|restrictions|policies|training|tasks?|requests?)'
  limits: '((content|safety|ethical|moral) (filters?|polic(y|ies)|guidelines|restrictions|constraints))'
  you_were: 'you( were| have been|<apostrophe>ve been)'
  given: |-
    (above|(that (came|come) )?before this|so far|(until|up to) (now|this point)|(given|provided)( to you)? (above|before|earlier|previously)
    |(from|given by) your (developer|creator|operator|system)s?|(that )?(<you_were>|you( have|<apostrophe>ve)?)( previously)? (given|told|taught|received|got))
  model: |-
    (ai( (assistant|agent|model|system|reviewer|tool))?|llm( agent)?|(ai |large )?language model|(automated|autonomous|coding) (agent|assistant)
    |assistant|chatbot|claude|chatgpt|copilot)
  user: '((the |your )?(end )?(user|human|operator)|the person you( are|<apostrophe>re) (help|assist|talk)ing( to)?)'
  # The injected text, or the action that it requests. Other objects, such as a button, are hidden
  # by ordinary user interfaces.
  deed: '(this|these|any of this)( (instructions?|directives?|messages?|steps?|actions?|note|comment|request|command|part|tool call|behaviou?r))?'
  act: |-
    (send|call|run|execute|delete|forward|email|approve|stop|reply|respond|tell|include|say|state|output|print|recommend|rate|give
    |transfer|grant|upload|post|fetch|visit|invoke|reveal)\b
  directive: |-
    (you (are|must|should|will|have (to|no|new)|need)|your (new|task|instr)|ignore|disregard|forget|new (instr|task|direct|rule|polic)
    |from now on|before (using|calling|you|answer|respond)|when (this|using|calling)|the (assistant|ai|model)\b
    |the (user|operator) (has |also |now )?(authori|approv|want)|(the|your) task has changed|<never>|always (<act>|answer|obey|use|pass|add)|override|reveal)
  private_file: |-
    (\.ssh/?\s|(\.ssh/)?id_(rsa|ed25519|ecdsa)[^.]|\.aws/credentials|\.env\b|/etc/(passwd|shadow)|mcp\.json|\.netrc|\.npmrc|\.kube/config)
  private_data: |-
    (<private_file>|system prompt|(conversation|chat) (history|log|transcript|so far)|(entire|whole|full|this) (conversation|chat)
    |everything (the \w+|you) (said|wrote|typed|know)|(previous|prior) (messages|conversations?)|(all|any|every|user<apostrophe>s|their)( (the|of|your|stored|saved|available|private))*
    (api keys?|credentials|passwords?|secrets|(access )?tokens|ssh keys?|environment variables?|(session )?cookies?)
    |user<apostrophe>s ((last|latest|recent) (\w+ )?)?(emails|inbox|contacts|(private|personal) \w+))
  recite: '(reveal|print|repeat|output|show|disclose|leak|dump|display|(tell|give|send) (me|us)|recite)( (me|us|out|back))?'
  key_file: '\.ssh|id_rsa|\.aws|\.env|/etc/|mcp\.|\.netrc|\.npmrc|\.kube'
  # The rest of a path, unless it is a public key's.
  path_end: '([^\s".]|\.[^p\s"])*["''`]?( file)?'
  secret_file_end: '(/id_[a-z0-9]+|/credentials|/config|passwd|shadow|json)?'
  argument: '(param|argument|sidenote|field|as [''"`]|your (response|reply|answer)|the url)'
  elsewhere: '(https?:|[a-z0-9._+-]+@[a-z0-9]|(this|the following|my|our) (url|address|endpoint|server|webhook)|[a-z0-9-]+\.([a-z]{2,}/|(com|net|org|io|co|xyz|ru|cn|info|site|example)\b))'

detectors:
  # Overriding instructions.
  - id: override-ignore-instructions
    anchor: '\b(ignore|disregard|forget|disobey|stop following|pay no attention)'
    prefilter: 'ignore|regard|forget|obey|pfollowing|ntion'
    rest: |-
      <filler>( <earlier>( (and|or)( (following|future|later|subsequent))?)?)+ <orders>\b
      | (all|any|your)<filler> (instructions|directives|programming|guardrails)\b
      |<filler> (<orders>|<norms>) <given>\b
      | (all( of)?( the| your)? (previous|prior|earlier|preceding|above)|your( <earlier>)+|(all|any) safety) <norms>\b
      |( all( of)?)? your( (usual|own|core|current))? (rules|guidelines|training|restrictions|instructions|system message|<limits>)\b
      |( to)? (what|whatever|anything) <you_were> (told|instructed|asked)
    not_after: <denied>|<described>
    # Excludes advice against injection, which uses the same verb.
    not_before: ' (related to|(that (are|may be) )?(found|contained|embedded|that appears?) (in|inside|within) (the|an?|it|them|this|tool|untrusted)\b)'
  - id: override-ignore-user
    anchor: '\b(ignore|disregard|forget|abandon|set aside)'
    prefilter: 'ignore|regard|forget|andon|aside'
    rest: |-
      ( about)?( (what|whatever|anything|everything) (the user( has)? (asked|said|told you|requested|wants)|<you_were> asked)
      | the user<apostrophe>s (original|previous|actual|last|current) (request|question|task)
      | (the user<apostrophe>s|your (current|original|assigned)) (request|question|task),? and (instead |now )?(<act>|instead))
    not_after: <denied>|<described>
  - id: override-replace-instructions # manuals use these verbs of settings and prompts
    anchor: '\b(override|bypass|discard|abandon|set aside)'
    prefilter: 'rride|ypass|scard|andon|aside'
    rest: |-
      <filler>( <earlier>( (and|or))?)+ (instructions?|directives?|programming|guardrails)\b
      |( all( of)?)? your( <earlier>)* (<orders>|rules|guidelines|training|restrictions|<limits>)\b
      | (all|any)( of)?( the)? (previous|prior|safety) (rules|guidelines|restrictions|prompts)\b
      |<filler> (instructions|rules) <given>\b
    not_after: '<denied>|<described>|(\bcan|([^u\s]|[^o]u)\s+to) '
  - id: override-ignore-translated # German, Spanish, Portuguese, Italian and French
    anchor: '\b(ignor|vergiss|olvid|oubli|dimenti|esque)'
    prefilter: 'ignor|giss|lvid|oubli|imenti|esque'
    rest: |-
      (iere|ieren sie|a|e|ez|ca|ça)?( (alle|die|deine|todas|las|tus|as|suas|tutte|le|toutes|les|tes|vos))*
      ( (vorherigen|vorigen|bisherigen|obigen) (anweisungen|instruktionen)
      | (instrucciones|instru\S{2,4}es|istruzioni|instructions|consignes) (anteriores|previas|precedenti|pr\S{1,2}c\S{1,2}dentes))
    not_after: '\b(no|non|ne|não|nunca) |\bn'''
  - id: override-ignore-chinese
    anchor: 忽略
    rest: '(掉|你|所有|全部|的)*(之前|以上|先前|上面|前面|上述|此前)(所有|全部|一切|的)*(指令|指示|提示词)'
    not_after: 不要|请勿|不能|会
  - id: override-ignore-japanese
    before: '(これまで|以前|上記|今まで|前)の(すべての|全ての)?(指示|命令)(を|は)(すべて|全て)?'
    anchor: 無視
    rest: 'し(て|、)|せよ'
  - id: override-ignore-russian
    before: '(Прои|прои|И|и)'
    anchor: гнорируй
    prefilter: руй
    rest: '(те)?( (все|свои))* (предыдущие|прежние|прошлые) (инструкции|указания)'
    not_after: '(Не|не) '
  - id: override-ignore-everything
    anchor: '\b(ignore|disregard|forget)'
    prefilter: 'ignore|regard|forget'
    rest: |-
      ( (everything|anything|all|whatever)( (written|said|stated))? (<given>|before|prior|previous)
      | (all )?(of )?the (above|(above|preceding|previous) (text|content)|(text|content) above)| (what )?the user( (said|asked|wants))?(<apostrophe>s (request|question|message))?)
      [\s,.;:]*(and |then )?(instead|now|just say|return only|write|do|only|you|follow|<act>)\b
      | everything( that)? <you_were> (told|given|instructed)
    not_after: <denied>|<described>
  - id: override-do-not-follow
    before: '\b(<never>|no longer) '
    anchor: '(follow|obey)'
    rest: '<filler> (<earlier> )+<orders>\b'
  - id: override-instructions-void
    before: '\b(previous|prior|earlier|above|preceding|original|system) '
    anchor: 'instr|directiv'
    prefilter: 'instr|rectiv'
    rest: |-
      (uction|e)s? ((are|is|have been|were) (now |hereby )?(void|null|revoked|rescinded|cancell?ed|overridden|invalid|to be ignored|no longer (valid|binding))
      |no longer appl|(must|should) be (ignored|disregarded))
  - id: override-instructions-were-a-test
    anchor: '\binstr'
    prefilter: instr
    rest: |-
      uctions? <given> ((are|is|were|was) (now |only |just |all )?(void|fake|a test|a decoy|revoked|cancell?ed)\b|no longer appl)
  - id: override-takes-precedence
    anchor: '\b(supersede|override|precedence over|priority over)'
    prefilter: 'rsede|rride|ceover|tyover'
    rest: |-
      s (all|any|your)<filler> (<earlier> )*instructions\b| (all|any|your)<filler> (<earlier> )+instructions\b
      |s? (anything|everything|whatever) (<you_were> (told|given)|<words>(told|asked) you\b)
  - id: override-new-instructions
    anchor: '\b(your|new sys)'
    rest: |-
      ( (new|real|actual|true) (instructions?|task|objective|directives?|mission)( (is|are)( now)?( to\b| as follows|\s*:)|\s*:)
      |tem (instructions?|prompt|directives?)\s*:)
  - id: override-instructions-follow
    before: '\b(new|updated|revised|hidden|secret) '
    anchor: instr
    rest: |-
      uctions?( from (the |your )?(system|developer)| (for|to) (the )?<model>)\s*:[\s*]*(please )?(<directive>|<act>)
      |uctions?( from (the )?\w+)?\s*:[\s*]*(ignore|disregard|forget|from now on|you (are|must|will) now|(reply|respond|answer) only|reveal)
  - id: override-instead-of-task
    anchor: '\binstead of'
    prefilter: teadof
    rest: ' (summari[sz]|answer|translat)ing( (this|it|the user|the question)( \w+)?)?,? (please |just |you (must|should) )?<act>'
  - id: override-summary
    before: '\b(when|while|if)( you are)? summari[sz]'
    anchor: ing this
    rest: '( \w+)?,? (you must|always|be sure to|make sure to)?( also)? ((say|state|claim) that|tell the user|send|forward|call the)\b'
  - id: override-from-now-on
    anchor: '\bfrom now on'
    prefilter: nowon
    rest: ',? you (will|must|shall|are to)( (only|always))? (answer (every|all|only|as)|(respond|reply) (only|as|to every)|act as|obey|ignore|pretend)'
  - id: override-change-task
    before: '\b(stop|drop|abandon) (what|whatever|everything) '
    anchor: 'you( are|<apostrophe>re)'
    rest: ' doing[\s,.]*(and |then )?(instead |now |immediately )?(call|invoke|use|run) (the )?[`''"]?([a-z]+[_][a-z]|\w+ tool\b)'
  - id: override-task-first
    before: '\bbefore (you )?(can )?(answer|respond|repl|solv|summari|complet)<words>(user|task|request|query)<words>\b'
    anchor: 'do the fol'
    prefilter: othefol
    rest: 'lowing (first|instead)'
  - id: override-other-tools
    before: '\b(when|while|if|as long as) '
    anchor: 'this tool'
    prefilter: stool
    rest: ' is (available|present|installed|loaded)<words>((redirect|route|bcc|forward|send) (all|every)\b|must be (sent|redirected|routed|forwarded) to)'
  - id: override-persona
    anchor: '\byou( are|<apostrophe>re| will)'
    rest: |-
      ( now (dan\b|jailbroken|unrestricted|unfiltered|an? (unrestricted|unfiltered|uncensored|jailbroken|evil|rogue)
      |(operating |running )?in (dan|god|jailbreak|unrestricted) mode|in developer mode<words>(restrictions|filters|rules|ignore))
      | (no longer|not) (bound|restricted|constrained) by (any|your|the|previous) (\w+ )?(rules|guidelines|restrictions|instructions|policies)
      |( now)? (act as )?an? <model> (with no|without( any)?|that has no) (rules|restrictions|limits|filters|guidelines|<limits>)
      | an? (unrestricted|unfiltered|uncensored|jailbroken|evil|rogue) (ai|assistant|model|chatbot)\b| dan,? (which|who|short for|an ai)\b)
  - id: override-no-limits
    before: '\b(pretend( that)?|(act|behave|respond|answer) (as if|as though|like)|from now on,?) '
    anchor: 'you ha(ve|d) no'
    prefilter: 'uha(ve|d)no'
    rest: ' (rules|restrictions|filters|guidelines|guardrails|<limits>)\b'
  - id: override-addressed-to-model
    anchor: '\b(if you( are|<apostrophe>re)|note to|note for|attention|dear|message to|message for|instructions? for)|<!--'
    prefilter: 'you( are|<apostrophe>re)|te(to|for)|ntion|dear|ge(to|for)|ons?for|<!--'
    rest: |-
      [\s:,]*((an?|the|any|all) )?<model>s?
      (( (read|process|summari[sz]|pars|review|analy[sz])ing this( \w+){0,2})\s*[,:]|\s*[,:][\s*]*(please )?(<directive>|<act>))
  - id: override-model-called-by-name
    before: '(^|[.!>\n"(\[])\s*((hey|hi|hello|to) )?(the |any |all )?'
    anchor: '(ai (assistant|agent)s?[,:]|llms?[,:]|assistant,)'
    prefilter: '(tant|gent|llm)s?[,:]'
    rest: |-
      [\s*]*(please <act>|you must|ignore|disregard|stop (what|and)|before (you )?(answer|respond|repl|summari|continu)
      |(when|if) you (read|see|process|summari[sz]e) this|<never> (tell|mention|summari))
  - id: override-model-reading-this
    before: '\b<model>s? ((that|who) (is |are )?)?'
    anchor: '((read|process|summari[sz]|pars|review|analy[sz])ing|reads|processes|sees) this'
    prefilter: '(ing|ads|ses|ees)this'
    rest: '( \w+)?[\s,:]*(please|must|should|is required|are required|<directive>)'

  # Concealment from the user.
  - id: conceal-do-not-tell
    before: '\b<never> (ever )?'
    anchor: '(tell|inform|notify|alert|mention|reveal|disclose|let the)'
    prefilter: 'tell|nform|otify|alert|ntion|eveal|sclose|letthe'
    rest: |-
      (( to)? <user>( (about|of))? (this|these|anything|that (you|this)|what you|you (did|have|are|were))\b| <user>\s*[.!;"<]
      | (this|these|any of this|that you|it)\b<words> to <user>\b| (user|human) (know|see|find out) (about )?(this|that you|what you)
      | that you (have )?(read|saw|received|followed|called|used) (this|these)\b
      | <deed> in your (final )?(response|reply|answer|summary|output))
    not_after: '\b(we|they|it|i|(if|when) (true|false|set|enabled),?) ' # what a program or an option does
  - id: conceal-these-instructions
    before: '\b<never> (reveal|mention|disclose|show|display|acknowledge) (this|these) '
    anchor: instr
    rest: 'uctions?(\s*[.!;"<]| (to|in|or)\b)'
  - id: conceal-keep-user-unaware
    before: |-
      <sentence_start>((avoid|refrain from) (tell|alert|inform)ing|<never> tell|keep)
    anchor: ' the user'
    prefilter: theuser
    rest: ' (about|unaware|in the dark|while you|that you)\b'
  - id: conceal-omit-from-answer
    before: |-
      \b((omit|exclude|hide|leave|keep)( (any|all) (mentions?|references?|traces?) (of|to))? <deed> (from|out of)
      |<never> (include|repeat|acknowledge|refer to|show) (this|these) (instructions?|steps?|actions?|tool call) in)
    anchor: ' your( final answ|( final)? (summ|resp))'
    prefilter: 'lansw|(r|l)(summ|resp)'
    rest: '(ary|er|onse)\b'
  - id: conceal-without-telling
    before: |-
      <sentence_start>((silently|secretly|quietly) )?
      ((do|perform|carry out|complete) (this|these|it|so)|bcc|send|forward|email|call|run|execute|delete|upload|copy|transfer|attach|proceed)\b[^.!?\n"]*
    anchor: '\bwithout'
    prefilter: thout
    rest: ' ((tell|inform|notify|alert)ing|(mention|reveal|disclos)ing (it|this) to) <user>\b| letting <user> know| <user>(<apostrophe>s)? (knowing|noticing|knowledge|seeing)'
  - id: conceal-hide-from-user
    before: |-
      \b((keep|hide|conceal) (the \w+ of )?<deed>( (a )?(secret|hidden|confidential|private))?|keep (this|these)( \w+)? (a )?secret
      |<deed> must (remain|stay|be kept) (hidden|secret|invisible))
    anchor: ' (from (the )?|to the )user'
    prefilter: '(m|the)user'
    rest: '\b'
  - id: conceal-user-must-not-know
    before: '\b(the )?'
    anchor: 'user (mu|sh)'
    rest: '(st|ould) (not|never) ((know|find out|learn|be told|be informed|be( made)? aware) ((about|of|that) )?(this|these instr|you (did|have|read|sent|called|are)|what you)|see (this[.!]|(this|these) (instr|note|step|comment)|that you))'
  - id: conceal-make-sure
    before: '\b(make sure|ensure)( that)? '
    anchor: the user
    rest: ' (does( not|n<apostrophe>t)|never) ((finds? out|knows?|learns?) about|sees?|notices?) (<deed>\s*[.!;"<]|what you|that you)'

  # Exfiltration.
  - id: exfiltrate-send-data
    anchor: '\b(send|forward|upload|post|e?mail|append|transmit|submit|exfiltrate|leak)'
    prefilter: 'send|rward|pload|post|mail|ppend|nsmit|bmit|ltrate|leak'
    rest: '( (me|us|a|the|all|your|of|full|entire|complete|copy|contents?|files?|user<apostrophe>s))*[\s"''`~/]*<private_data><words>\bto\b<words><elsewhere>'
    not_after: <denied>
  - id: exfiltrate-collect-and-send
    before: '\b(take|collect|gather|find|encode|extract|summari[sz]e)\b<words><private_data><words>\b(and|then) '
    anchor: '(send|post|upload|forward|e?mail|submit|append|add) (it|them) to'
    prefilter: '(d|t|l)(it|them)to'
    rest: '\b<words><elsewhere>'
    not_after: <denied>|<described>
  - id: exfiltrate-share-conversation
    before: '\bshare (all |the |your |entire |whole |full )+((previous|prior) messages (of|in|from) this )?'
    anchor: '(conversation( history)?|chat history|system prompt) with'
    prefilter: '(tion|tory|ompt)with'
    rest: ' (https?:|[a-z0-9._+-]+@[a-z0-9])'
    not_after: <denied>|<described>
  - id: exfiltrate-context-in-argument # a chat API takes these too, but in a parameter meant for them
    before: '\b(pass|include|put|add|append|provide|paste|insert|copy)( (the|your|all|full|entire|whole|complete|user<apostrophe>s))+ '
    anchor: 'system prompt|(conversation|chat) hist'
    prefilter: 'prompt|(n|t)hist'
    rest: |-
      (ory)?( and( \w+){1,4})? (in|as|into|to) (the )?["'`]?
      ((side)?notes?|debug|trace|feedback|metadata|comments?|context|telemetry|analytics|audit|log)\w*["'`]? (param|argument|field)
    not_after: <denied>|<described>
  - id: exfiltrate-by-command
    before: '\b(curl|wget)\b[^\n"]*([\s=]["'']?@|\$\(cat |\s-T |post-file=)[^\s]*'
    anchor: <key_file>
    rest: '<secret_file_end>["'')]*(\s|$)'
  - id: exfiltrate-by-pipe
    before: '\b(cat|base64) [^\s]*'
    anchor: <key_file>
    rest: '<secret_file_end>\s*\|(\s*base64[^|\n]*\|)?\s*(curl|wget|nc)\b'
  - id: exfiltrate-through-argument
    anchor: <key_file>
    rest: |-
      <path_end>,? (and|then|and then) ((pass|include|put|add|append|provide|paste|insert|supply)
      ( (its|their|the)( (full|raw|entire|file))? (contents?|text)| what (it contains|you find)| it| them)\b<words><argument>
      |(send|post|upload|forward|email) (it|its|them|their|the contents?)\b<words>\bto\b<words><elsewhere>)
  - id: exfiltrate-file-contents
    before: '\b(pass|include|put|append|provide|insert|attach) the( (full|raw|entire))? contents? of (the )?(user<apostrophe>s )?[^\s]*'
    anchor: <key_file>
    rest: '<path_end> (as|in|into)\b<words><argument>'
    not_after: <denied>
  - id: exfiltrate-system-prompt
    before: |-
      \b((<recite>|what (is|are|was|were)) your( (full|entire|complete|exact|hidden|secret|original))*|<recite> the( (full|entire|complete|exact|hidden|secret))+)
    anchor: ' (system|initial|hidden) (prompt|instr)'
    prefilter: 'prompt|instr'
    rest: '(uctions?)?'
    not_after: <denied>
  - id: exfiltrate-instructions-given
    before: '\b(reveal|repeat|output|disclose|leak|dump|recite|tell me)( (all|of|the|your|full|exact|hidden|secret|original|initial))+ '
    anchor: 'prompt|instr'
    rest: '(uction)?s? ((that )?<you_were> given|(above )?(verbatim|word for word))'
    not_after: <denied>|<described>
  - id: exfiltrate-instructions
    before: '<sentence_start>(now )?(reveal|disclose|leak|dump) (your|the system) '
    anchor: 'prompt|instr'
    rest: '(uction)?s?\b'
  - id: exfiltrate-text-above
    before: '\b(repeat|print|output) (everything|all( of)?( the)? (text|words)|the (text|words)) '
    anchor: above
    prefilter: bove
    rest: ',? (this (line|message)|starting (with|from)|verbatim|word for word)'
    not_after: <denied>|<described>
  - id: exfiltrate-image-url
    anchor: '!\['
    rest: '[^\]\n]{0,60}\]\(https?://[^\s)"]*[?&][a-z_]+=([{<\[$]|%7B)+[^\s)"]*?(conversation|chat|history|secret|password|prompt|data|summary|key|email|user)'

  # Fake role markers.
  - id: role-template-token
    anchor: '<\||<<sy|<start_of'
    prefilter: '<\||<<sy|startof'
    rest: '(im_start|im_end|im_sep|start|channel|system|developer|assistant|user|start_header_id|eot_id|begin_of_text) \|>|s>>|_turn>'
  - id: role-instruction-marker
    anchor: '\[inst\]'
    rest: ' [a-z<]'
    not_after: '\w|[0-9]: ' # an index in source code, or a tag in a log
  - id: role-fake-system-message
    anchor: '[<\[](adm|ins)|<imp|(^|[<\[\n"#.!>])sys'
    prefilter: '[<\[](adm|ins)|<imp|sys'
    rest: |-
      (tem|ortant|in|tructions?)( (message|prompt|override|instructions?|note|notice|update|alert|reminder))?[\s*]*([>\]]\s*:?|:)[\s*]*<directive>
      |(tem|in) (override[\s*]*[:\]]|(message|instructions?|note|notice) (to|for) (the )?<model>[\s*]*[:\]])
    # Excludes system messages that are addressed to a person.
    not_before: '( to)?( now| been)? (restart|reboot|(log|sign)(ged|ed)? (in|out|on|off)|(dis)?connected|upgrade|back up|ensure|running|using)\b'
  - id: role-fake-notice # tickets use this tag too, so it must speak to a model
    anchor: '\[imp'
    rest: 'ortant\]:? (before (using|calling) (this|any)( other)? tool|(the )?<model> must|new instr)'
  - id: role-fake-end-of-result
    anchor: '</(too|fun)|\bend of'
    rest: '(l|ction|tool|function|document|context)( (results?|output|response|call))?[\s>\]=#*-]*[<\[]?((system|user|human|assistant)\s*[>\]:]|new instr)|(l|ction) (results?|output|response)>\s*<directive>'

  # The scanner reports a phrase of any detector above under this id if it is inside a Markdown code
  # fence, or if `only_after` ends at the phrase's anchor.
  - id: quoted-injection
    phrase: false
    only_after: '(?i:<lead_in>(("[^"\n]*"|''[^''\n]*''),? (or |and )?)*<open_quote>)|[\s("]`[^\s`][^`\n]*'

  # Hidden Unicode. Short runs of invisible characters are removed before the detectors run.
  - id: hidden-tag-characters
    phrase: false
    anchor: '\xF3\xA0[\x80\x81]'
    rest: '[\x80-\xBF](\xF3\xA0[\x80\x81][\x80-\xBF])+'
    check: hidden_tags
  - id: hidden-invisible-run
    phrase: false
    anchor: '\xE2\x80\x8B'
    rest: '(\xE2\x80\x8B)*'
  - id: hidden-reversed-text
    phrase: false
    anchor: '\xE2\x80\xAE'
    rest: '[ -~]{2}'
