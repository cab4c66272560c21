# What the words of a question mean, for every pack and for an operator's own objects.
#
# Each list has words and phrases of up to four words. Case and a plural's `s` do not matter, and
# the longest phrase wins. A word that is in no list puts the question in doubt, which keeps every
# group, unless it is a name or occurs in the result's kept fields.
# So a word belongs here only if it cannot point to a field that its entry would leave out.

# Function words, which request no field. A question that consists only of these is vague.
function: >-
  a, an, the, this, that, these, those, it, its, they, them, their, theirs, he, him, his, she, her,
  i, me, my, mine, we, us, our, ours, you, your, one, each, every, all, any, both, some, such, same,
  and, or, but, nor, not, no, yes, so, if, whether, than, then, as, also, plus, too, only, just,
  very, of, in, on, at, to, for, from, with, without, by, into, about, per, along, alongside,
  together, across, among, within, up, out, off, here, there, is, are, am, be, being, do, does, has,
  have, having, was, were, did, had, been, will, would, shall, s, t, re, ve, ll, d, m, isn, aren,
  don, doesn, hasn, haven, wasn, weren, didn, what, whats, which, who, whom, when, how, where,
  please, pls, thanks, thank, hi, hey, hello, ok, okay, kindly, can you, could you, would you,
  can i see, can i get, can i have, could i see, could i get, could i have, may i see, may i have,
  can we see, can we get, let me, let s, let me know, like to know, want to know, need to know,
  do you know, do we know, i d like, i would like, i want, i need, help me, tell, give, got,
  remind me, quick, quickly, brief, briefly, short, shortly, simple, simply, basic, plain, roughly,
  exactly, mainly, respective, respectively, given, following, above, below, including, now,
  right now, at the moment, currently, current, present, presently, today, still, yet, already,
  anyone, anybody, someone, somebody, nobody, two, three, four, five, six, ten, twenty, few,
  several, in a nutshell, at a glance, in plain english, in plain words, in a sentence,
  in one sentence, in one line, in a line, one line, one liner, in a few words, in a table,
  as a table, sentence, bullet points, most, main, meant to, supposed to, going to, need, needed,
  must, should, ought, expected, expect, want, wanted to know, wondering, wonder, curious,
  like to see, d like, would like, according to, in term of, in simple term, in plain term,
  in short, in general, overall, generally, basically, essentially, specifically, precisely, exact,
  actual, particular, specific, individual, various, different, distinct, couple, couple of,
  handful, seven, eight, nine, dozen, single, either, neither, none, versus, vs, while, though,
  although, well, as well as, along with, alone, apiece, regarding, concerning, next to, beside,
  side by side, at present, these day, at this point, at this time, at this stage, as of now,
  as of today, as it stand, at all, moment, concise, concisely, clearly, succinct, succinctly,
  high level, in your own word, in word, word, bullet, form of, in a paragraph, for me, let us,
  let us know, report back, identify, figure out, find out, work out, point out, spell out, lay out,
  confirm, indicate, mentioned above, in question, anymore, any more, any longer, do i, provide a,
  provide the, provide me, plz, thx, u, r, rn, dated, understand, determine, user is asking,
  user asked, user ask, user want, user want to know, user would like, user need, user need to know,
  should be done, the same

# The basic result answers them, whatever the connector.
everyday: >-
  list, listing, listed, show, display, get, fetch, find, found, search, look up, lookup, look at,
  pull up, bring up, read, read out, see, print, print out, return, returned, retrieve, enumerate,
  check, run through, go through, walk me through, came back, come back, exist, existing, available,
  matching, match, matched, result, item, entry, record, row, object, thing, contain, contained,
  hold, inside, include, included, appear, how many, count, number, total, first, next, sort,
  sorted, order, ordered, grouped, group by, group them by, broken down, break down, breakdown,
  tabulate, ticket, issue, task, key, type, kind, what sort, basics, essentials, user, person, top,
  view, scan, skim, review the, look through, look over, go over, read through, read back,
  present the, rank, ranked, filter, filtered, organise, organize, organised, organized, arrange,
  itemise, itemize, catalogue, inventory, tally, compare, compared, split by, fact, key fact,
  key detail, basic detail, main detail, core, essential, snapshot, glance, stored, carry,
  make a list, make a table, put together, write a summary, create a summary, create a list,
  write up, make up, made up of, came in, come in, in order, with date, first one, obtain, extract,
  dump, load

# Words that name the object or request it as a whole. A question with a word of `open_ended` needs
# a word outside this list: any field could answer "Who is this ticket for?".
bare: >-
  list, show, display, get, fetch, find, look up, see, check, result, item, entry, record, row,
  object, thing, ticket, issue, task, bug, story, card, work item, request, case, problem, page,
  doc, document, article, note, table, database, project, repo, repository, pull request, pr,
  merge request, mr, commit, deal, opportunity, meeting, channel, message, file
open_ended: who, whom, where, how, same, the same, already, mine, ours, theirs

# More `everyday` words. Each also keeps a field whose name is one of the words in its key.
topics:
  status, state, stage: >-
    status, state, stage, open, closed, done, finished, completed, resolved, unresolved, fixed,
    in progress, pending, outstanding, ongoing, underway, active, stand, standing, how far along,
    remain open, to do, todo, backlog, solved, unsolved, phase, where are we, where is it at,
    how far, progressing, progressed, coming along, getting on, remain, left open, left to do,
    started, not started, under way, wrapped up, ready, in review, in flight, on hold,
    being worked on, worked on now, work started, work begun, begun, state of play, condition,
    situation, status update, still waiting, dealt with, addressed, settled, shut, in play,
    at what point, board column, workflow status, workflow state, marked, marked as, set to,
    where it stand, where they stand, where does it stand, where does this stand,
    where do they stand, where thing stand, ticket at, issue at
  owner, assignee: >-
    owner, own, owned, owning, ownership, assignee, assigned, unassigned, responsible, in charge,
    who has, who s got, who have, whose, working on, work on, handling, handle, handled by,
    looking after, look after, taking care, dealing with, who is on, who s on, on the hook, plate,
    picked up, belong, holder, accountable, responsibility, assignment, allocated, looking at,
    looking into, driving, leading, managing, manage, managed by, tackling, fixing, taken,
    took it on, took it, took them, took this, taken on, claimed, point person, on point, on top of,
    sit with, sitting with, who s doing, who is doing, in whose hand, assigned to, owned by, dri,
    on the case, oversee, overseeing
  title, name, subject, summary: >-
    title, titled, name, named, called, subject, headline, heading
  description, body, text, content, summary: >-
    description, describe, described, describing, summary, summarise, summarize, summarised,
    summarized, sum up, sum it up, sum this up, overview, gist, rundown, run down, recap, outline,
    synopsis, digest, tl dr, tldr, explain, body, text, content, it about, this about, they about,
    these about, is about, are about, each about, one about, all about, cover, concern, purpose,
    main point, key point, main idea, takeaway, point made, the point, essence, substance, crux,
    nutshell, topic, theme, subject matter, paraphrase, condense, distil, distill, boil down,
    boil it down, summarising, summarizing, explained, explaining, explanation, covered, covering,
    talk about, talking about, tell us, asking for, ask for, asked for, being asked, requested,
    requesting, goal, aim, scope, stated, convey, trying to, full text, full content, main message,
    desc, deal with, telling me, telling us
  priority, urgency, severity: >-
    priority, urgent, urgently, urgency, important, importance, pressing, high, higher, highest,
    medium, low, lower, lowest, top priority, priority level, urgency level, level of, prioritised,
    prioritized, time critical, time sensitive, how serious, rush, hurry, asap, prio
  due, deadline: >-
    due, deadline, overdue, late, by when, soon, soonest, due date, due by, delivered,
    delivery date, past due, time left, run out, cutoff, cut off, timeframe, time frame, eta
  created, updated, modified, edited, viewed, createdate, lastmodifieddate: >-
    when, date, s the latest, is the latest, latest, newest, oldest, recent, recently, most recent,
    most recently, lately, newer, older, earliest, last few, last two, last three, last five,
    last ten, new, old, today, as of today, came in, come in, dated

# Phrases that make a question vague, although each of their words is known.
vague: >-
  me all about, all there is, all of it, all you have, all we have, all you can, all field,
  every field, all the field, all data, all the data, what s up, what is up, s the deal with,
  is the deal with, the story, whole story, full story, the matter, s new, is new, how is it going,
  how come, how so, how do i, how can i, how do we, how can we, how would i, how to, check out,
  check it out, up with, the thing with, where did, something about, the situation with,
  the whole thing, the whole picture, who has what, open to, most requested, how was, how were,
  how did it get, how did this get, how did get, how did they, how did we, how did you, all detail,
  all the detail, every detail, in detail, more detail, further detail, order number, the result of

# Words that request the fields that the rules classify as noise, so nothing is removed.
noise: >-
  avatar, gravatar, icon, photo, picture, thumbnail, logo, headshot, profile image, profile pic,
  look like, api url, api link, api endpoint, api address, rest url, rest link, endpoint, self link,
  self url, href, raw json, raw response, raw result, raw output, raw data, verbatim, untrimmed,
  full json, full response, whole response, expandable, look and feel, pic, portrait, s image,
  user image, image of, foto, link to the ticket, link to this ticket, url of the ticket,
  url of this ticket, ticket url, ticket link, jira link, jira url

# Words that are ignored when matching a key: "owner" alone matches `owner_name`.
filler: >-
  name, display, date, time, timestamp, count, num, value, info, data, field, property, last, hs,
  human, friendly

# The past tense signals history, unless a signal of one of these roles accounts for it: "what did
# they say", but not "what was the priority when they replied". With no topic and no signal of
# history, as in "what did they find", it signals these roles too.
past: was, were, did, had, been, wasn, weren, didn
accounts_for_past: comments, attachments, time

# A group has a role if its name is the role's or one of `groups`. A signal counts as explained only
# for an object that has such a group. A signal that is also listed above never causes doubt.
roles:
  history:
    groups: changelog, changes, audit, timeline, activity, events, revisions, versions
    signals: >-
      historical, historically, changelog, change log, change, changed, changing, over time,
      timeline, audit, audit trail, audit log, activity, event, evolve, evolved, evolution, happen,
      happened, became, become, went, moved, transitioned, reassigned, reopened, renamed, edited,
      editor, modified, modification, modifier, altered, touched, revised, revision, version,
      previous, previously, prior, earlier, former, formerly, before, originally, original,
      initially, initial, at first, used to, ever, ago, since, until, yesterday, last week,
      last month, last year, this week, this month, how long, how often, how many time, past,
      so far, chronology, chronological, chronologically, escalated, bumped, lowered, raised,
      downgraded, upgraded, switched, reverted, who closed, who resolved, who fixed, who completed,
      who finished, who solved, who assigned, who updated, who set, closed by, resolved by,
      assigned by, updated by, first assigned, first assignee, first owner, old value, old status,
      old title, old name, old owner, old priority, old description, last, update, updated,
      the latest on, s the latest, is the latest, latest status, status update, progressed, started,
      work started, begun, work begun, who marked, compare, compared, in order, with date,
      first one, took it on, taken on, dated, latest on, the same
  comments:
    groups: discussion, conversation, thread, replies, notes, feedback, messages
    signals: >-
      commented, commenter, commenting, commentary, discussion, discuss, discussed, discussing,
      conversation, thread, reply, replied, respond, responded, response, answer, answered, say,
      said, saying, people say, people said, people saying, talk, talked, talking, wrote, written,
      write, mention, mentioned, remark, note, noted, feedback, opinion, think, thought, debate,
      argue, argued, agree, agreed, disagree, disagreed, consensus, decided, decision, suggest,
      suggested, suggestion, asked, question, posted, chatter, chat, message, weighed in, chimed in,
      objection, objected, got back, get back, heard, concern, happened, activity, update,
      the latest on, s the latest, is the latest, latest status, status update, situation,
      talk about, talking about, so far, recap, timeline, asking for, ask for, asked for,
      being asked, requesting, latest on, the fix, a fix, any fix, action item
  permissions:
    groups: access, restrictions, security, rights, sharing, acl, watchers, roles
    implies: workflow
    signals: >-
      permitted, permit, allowed, allow, can, cannot, could, may, able, unable, authorised,
      authorized, authorisation, authorization, entitled, right, access, accessible, privilege,
      role, admin, administrator, administer, restricted, restriction, restrict, forbidden, denied,
      visible, visibility, private, public, confidential, security, shared, sharing, locked,
      read only, editable, watcher, watching, watch, watched, subscriber, subscribed, follower,
      notified, who see, who has access, who have access, who has permission, who has right,
      transition
  workflow:
    groups: transitions, actions, operations
    signals: >-
      transition, next step, next status, next state, next stage, action, operation, move, advance,
      available status, status available, status are available, which status, go next, available
  links:
    groups: relations, related, relationships, dependencies, associations, references, hierarchy
    signals: >-
      linked, linking, related, relate, relation, relationship, block, blocked, blocker, blocking,
      depend, dependent, dependency, depending, prerequisite, waiting on, waiting for, held up,
      holding up, hold up, hold it up, hold this up, duplicate, duplicated, clone, cloned,
      associated, association, connected, connection, tied, attached to, reference, referenced,
      parent, child, children, subtask, sub task, sub issue, subpage, sub page, ancestor,
      descendant, hierarchy, breadcrumb, under, nested, part of, belong, epic, where, located,
      location, live, sit, inside, contain, first, need, needed, ready, on hold, still waiting,
      broken down, break down, breakdown, must, page has, copy of, section of, top page, main page,
      top level
  attachments:
    groups: files, uploads, media
    signals: >-
      attached, attach, attached to, file, filename, upload, uploaded, screenshot, image, pdf,
      document, spreadsheet, video, recording, download, enclosed, log, log file, include, included,
      contain, inside, look at
  time:
    groups: worklog, worklogs, effort, timetracking, estimates
    signals: >-
      worklog, work log, logged, log, logging, hour, minute, spent, spend, effort, estimate,
      estimated, remaining, time tracking, timesheet, tracked, booked, billable, worked, how long,
      how much time, how much work, work, work on, how far along, how far, time left, progress
  contact:
    groups: emails, addresses, phones
    implies: ids
    signals: >-
      email, e mail, mail, address, phone, telephone, mobile, cell, fax, call, reach, reached,
      get in touch, get hold, contacted, write to, ping, time zone, timezone, city, country, street,
      zip, postcode, postal, based, located, location, where, handle, their number, his number,
      her number
  ids:
    groups: identifiers
    signals: >-
      identifier, uuid, guid, account id, user id, node id, username, user name, email, e mail,
      email address, e mail address
  custom:
    groups: custom fields, properties, attributes, extra
    signals: >-
      custom field, customfield, field, property, attribute, story point, point, sprint, epic, team,
      estimate, estimated, start date, end date, target date, flagged, acceptance criteria, severity
  write:
    groups: ids, identifiers
    implies: workflow, formatting, custom
    signals: >-
      update, edit, change it, change its, change the, change this, change that, change these,
      change their, change them, change to, change s, to change, i change, we change, modify, set,
      assign, reassign, unassign, add, append, insert, remove, delete, rename, move, close, reopen,
      resolve, complete, finish, mark, create, make, copy, replace, rewrite, reword, revise,
      correct, amend, fix, save, put, merge, approve, archive, restore, publish, reply, mention,
      hand over, give it, give this, get it done, get this done, get it closed, open a, open an,
      open new, label it, label this, tag it, tag this, name it, title it, check off, sort out,
      to own, to be assigned, to be reassigned, should own, should have, should say, should read,
      should get, should go, should be assigned, get it assigned, get this assigned,
      have it assigned, should be, to done, to closed, to resolved, to in progress, to in review,
      to high, to low, this is done, done now, i m done, we re done
  formatting:
    groups: style, styles, markup
    signals: >-
      format, formatted, bold, italic, underline, underlined, strikethrough, struck, crossed out,
      highlight, highlighted, colour, color, coloured, colored, style, styled, emphasis, emphasised,
      markup, markdown, html, rendered, annotation
  reactions:
    groups: votes, likes
    signals: >-
      react, reacted, vote, voted, voter, upvote, upvoted, downvote, thumb, emoji, heart, liked,
      popular, popularity
  branches:
    signals: fork, forked, head, base, ref, upstream, source branch, target branch, come from
  signature:
    groups: verification
    signals: signed, unsigned, sign, signing, verified, unverified, verify, verification, gpg, pgp
  analytics:
    groups: tracking, marketing, engagement
    signals: >-
      activity, visit, visited, visitor, page view, pageview, viewed, traffic, session, click,
      clicked, conversion, converted, campaign, source, referrer, engagement, engaged, site,
      website, form, marketing, social, active
  schema:
    groups: editmeta, definitions
    signals: required, mandatory, option, picklist, allowed value, definition, formula
  settings:
    groups: configuration, config, preferences, options
    signals: >-
      configuration, configured, config, preference, option, enabled, disabled, feature, policy
  avatars:
    signals: avatar

# The words that classify a tool that no rule names. Here a plural is a different word.
tool_names:
  # Verbs of reading.
  read: get, read, fetch, retrieve, describe, show, view, lookup, inspect
  # Read verbs that return records about objects, never the contents of an object.
  list: list, search, find, query, browse, count, enumerate
  # Verbs that exclude a tool wherever they occur in its name.
  write: >-
    create, update, delete, remove, replace, write, upsert, insert, edit, modify, add, put, patch,
    send, mark, clear, reset, drop, destroy, purge, truncate, alter, mutate, mutation, append,
    rename, upload, save, pop, consume, increment, decrement, acquire, generate, manage
  # Verbs that exclude a tool unless a verb of reading precedes them, as in `get_run`.
  action: >-
    accept, ack, acknowledge, activate, allocate, apply, approve, archive, assign, attach,
    authorize, ban, block, book, buy, call, cancel, capture, change, claim, click, clone, close,
    complete, configure, confirm, connect, convert, copy, deactivate, decline, deploy, detach,
    disable, dismiss, dispatch, do, duplicate, enable, enqueue, enroll, escalate, eval, evaluate,
    exec, execute, export, finalize, flush, follow, fork, forward, grant, import, init, install,
    invite, invoke, join, kill, launch, leave, lock, login, logout, make, migrate, move, mute, new,
    notify, open, pause, pay, perform, pin, place, promote, provision, publish, purchase, push,
    react, reboot, refresh, register, reject, renew, reopen, reply, rerun, reserve, resize, resolve,
    respond, restart, restore, resume, retry, revert, revoke, rollback, rotate, run, scale, sell,
    set, share, sign, snooze, start, stop, submit, subscribe, suspend, switch, sync, terminate,
    toggle, trash, trigger, unarchive, unassign, unblock, undo, uninstall, unlink, unlock, unpin,
    unsubscribe, upgrade, void, vote, watch, withdraw
  # Words that exclude a tool whose name has no verb of reading, as in `merge_branch`.
  noun_or_action: >-
    build, charge, checkout, comment, commit, draft, email, issue, label, link, merge, message,
    order, post, record, refund, release, request, review, schedule, store, tag, transfer,
    transition
  # Words for the contents of a file or the output of a command. They exclude a tool unless its verb
  # is in `list`.
  content: >-
    readfile, repl, python, powershell,
    file, files, content, contents, text, raw, blob, object, download, attachment, artifact, asset,
    source, code, snippet, gist, notebook, script, template, manifest, config, json, yaml, csv,
    markdown, html, diff, log, logs, output, stdout, secret, value, kv, clipboard, resource, url,
    http, web, curl, cat, head, tail, grep, command, cmd, shell, bash, sh, terminal, ssh, cli, git,
    kubectl, s3, gcs, fs, filesystem
  # After one of these, a word is a verb again, as in `find_and_merge`.
  conjunction: and, or, then

# An argument whose name ends in one of these excludes a tool unless its verb is in `list`.
content_arguments: path, paths, file, filename, filepath, bucket, url, uri, command, cmd, script
# An argument with one of these names excludes a call if its value starts with a verb in `write`.
statement_arguments: action, method, operation, query, sql, statement
