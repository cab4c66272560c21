# Further questions about the shared corpus, model-labelled. A row with no `tool` rewords the first
# shared row of its connector and kind; the others say which values their answers need.

- connector: jira
  kind: everyday
  questions:
    - What's the current state of this ticket?
    - Who's it assigned to?
    - Give me a quick summary of the issue, with its priority.
    - Is there a deadline, and who is the point person?
    - Has anyone picked this up yet?
    - What needs doing here, and by when?
    - How high a priority is this and who's responsible for it?
    - Which of these tickets are still unresolved?
    - Where does this issue stand right now?
    - Tell me the title, assignee and due date of each one.
- connector: jira
  kind: discussion
  questions:
    - Did anyone push back on this?
    - What's the latest on this ticket?
    - Who has replied, and what did they write?
    - Is there any feedback from QA?
    - Was sagen die Kollegen dazu?
    - What is the status, and are there any open questions?
    - Has anyone got back to the reporter?
    - Who's involved in this?
    - Summarise what people think.
    - Give me the gist of the back and forth.
    - What's been going on here?
    - What are the main points made on the ticket?
    - Is anyone asking for something?
    - Fill me in on this ticket.
    - Who has written on it?
    - Give me the whole ticket.
- connector: jira
  kind: history
  questions:
    - Who had it before?
    - Was the priority always this high?
    - How long has it been in this status?
    - Who closed it?
    - Has this ever been reopened?
    - When was it resolved, and by whom?
    - Which statuses has it gone through?
    - いつ完了になりましたか
    - When did it get done?
    - How did it get to this state?
    - Since when is it closed?
    - What are its earlier states?
    - Show the statuses in order, with dates.
    - Who marked it as done?
    - Who took it on first?
    - When was it picked up?
- connector: jira
  kind: links
  questions:
    - What has to be done first?
    - Is this waiting on another ticket?
    - Which other issues does it go with?
    - Why is it stuck?
    - What comes next?
    - Is it ready to be worked on?
    - Which tickets must be finished for this one?
    - Are there any issues in the way?
    - What is it stuck on?
- connector: jira
  kind: attachments
  questions:
    - Are there screenshots?
    - What did the reporter include?
    - Is there a log I can look at?
    - What comes with the ticket?
    - Is there something to look at?
    - Which docs go with it?
    - Show me the output.
- connector: jira
  kind: worklog
  questions:
    - How many hours went into it?
    - Who has been working on this, and for how long?
    - Who did the work?
    - Who worked on it?
    - How much has been put into this?
- connector: jira
  kind: custom
  questions:
    - How big is this story?
    - Which sprint is it in?
    - Which team owns it?
    - Who is the approver?
    - When does it start?
    - What's the estimate?
    - What size is it?
    - How many points?
    - How severe is it?
    - What's the severity?
    - Which customer is it for?
    - What's the impact?
- connector: jira
  kind: permissions
  questions:
    - Am I allowed to close it?
    - Which statuses can it go to?
    - What are my options from here?
    - Is closing it open to me?
    - What statuses are available?
    - Is Done an available state for me?
    - Do I get to close it?
- connector: jira
  kind: write
  questions:
    - Give it back to the reporter.
    - Make the reporter the assignee.
    - I want the reporter to own this.
    - Assign it to the same person who opened it.
    - Asígnalo a quien lo reportó.
- connector: jira
  kind: contact
  questions:
    - How do I get hold of the assignee?
    - Where can I write to the reporter?
    - I need to email whoever has this.
    - What's the reporter's contact?
    - Where do I find the reporter?
    - Give me the reporter's details.
- connector: jira
  kind: watchers
  tool: jira_get_issue
  applies_if: (issues\.)?fields\.watches\.watchCount
  needs: ['(issues\.)?fields\.(watches\.watchCount|votes\.votes)']
  questions:
    - How many people are watching it?
    - Does anyone care about this ticket?
- connector: jira
  kind: creator
  tool: searchJiraIssuesUsingJql
  applies_if: (issues\.)?fields\.creator\.displayName
  needs: ['(issues\.)?fields\.(creator\.displayName|created)']
  questions:
    - Who created it, and when?
    - Who is the creator?
    - Who opened this ticket?
- connector: jira
  kind: subtasks
  tool: getJiraIssue
  applies_if: (issues\.)?fields\.subtasks\.key
  needs: ['(issues\.)?fields\.subtasks\.(key|fields\.status\.name)']
  questions:
    - Are its subtasks done?
    - Which tasks does this issue have?
    - How is it broken down?
- connector: jira
  kind: avatars
  tool: getJiraIssue
  applies_if: fields\.reporter\.avatarUrls\..+
  needs: ['fields\.reporter\.avatarUrls\..+']
  questions:
    - Show me the reporter's profile picture.

- connector: github
  kind: everyday
  questions:
    - Who is assigned to each of these?
    - Give me the gist of these issues.
    - What are the titles and states?
    - Which ones haven't been closed yet?
    - What problem is being reported here?
    - Which labels do they carry, and who opened them?
    - Are any of these unassigned?
    - What's this pull request for?
- connector: github
  kind: everyday
  tool: list_commits
  applies_if: commit\.message
  needs: ['sha|commit\.(message|author\.(name|date))']
  questions:
    - What was committed recently, and by whom?
    - Show the commit messages with their authors and dates.
    - What are the most recent commits on this repo?
- connector: github
  kind: everyday
  tool: search_repositories
  applies_if: full_name
  needs: [full_name|description|language|stargazers_count|default_branch|html_url]
  questions:
    - What is this project and what language is it in?
    - How many stars does the repo have?
- connector: github
  kind: discussion
  questions:
    - What did the reviewers want changed?
    - Which lines got comments?
- connector: github
  kind: branches
  questions:
    - Where is this PR from?
    - Which repository is this pull request from?
    - Is it from an outside contributor's copy?
    - What does it merge into?
    - Whose repo is this PR in?
    - What is being merged, and from where?
    - Which project does the code come from?
- connector: github
  kind: reactions
  questions:
    - Which one do people want the most?
    - Which has the most +1s?
    - Any 👍 on these?
    - Sort them by popularity.
    - Which issue matters most to people?
    - Which one is the most requested?
    - Rank the issues.
    - Which do people want?
- connector: github
  kind: signature
  questions:
    - Can I trust who made these commits?
    - Does GitHub show them as verified?
    - Are the commits really by their authors?
    - Are these commits confirmed?
    - Check the commits' authenticity.
- connector: github
  kind: clone
  questions:
    - How can I get this repo?
    - What's the git URL?
    - I want a local copy.
    - Give me the link.
    - I need the code.
    - Get me the repository's address.
    - Where do I get the code?
    - How do I fetch this repo?
- connector: github
  kind: permissions
  questions:
    - Who has write access?
    - Which of these people are admins?
    - What can I do in this repo?
    - Who has what on this repo?
    - What level of access does each person have?
    - Who manages the repo?
    - Can I commit to it?
- connector: github
  kind: milestone
  questions:
    - Which release is it planned for?
    - When is this due?
- connector: github
  kind: closer
  tool: issue_read
  applies_if: closed_by\.login
  needs: [closed_by\.login|closed_at]
  questions:
    - Who closed it?
- connector: github
  kind: parents
  tool: list_commits
  applies_if: parents\.sha
  needs: [parents\.sha]
  questions:
    - Which of these are merge commits?
    - What came before this commit?
- connector: github
  kind: committer
  tool: list_commits
  applies_if: commit\.committer\.name
  needs: ['commit\.committer\.(name|date)']
  questions:
    - Who is the committer?
    - Who committed these?
- connector: github
  kind: standing
  tool: search_issues
  applies_if: (items\.)?author_association
  needs: ['(items\.)?author_association']
  questions:
    - Which were filed by maintainers?
    - Is the author a member of the project?
- connector: github
  kind: labels
  tool: search_issues
  applies_if: (items\.)?labels\.description
  needs: ['(items\.)?labels\.description']
  questions:
    - What do the labels mean?
    - Describe each label.

- connector: notion
  kind: everyday
  questions:
    - Read me this page.
    - What's written here?
    - Summarise the contents of the document.
    - Which tasks are in the database and where does each stand?
    - Give me the titles of all the pages.
    - What are the key takeaways from these notes?
    - Show every row along with its current status.
- connector: notion
  kind: editors
  questions:
    - Whose edit is the newest?
    - Is this page up to date?
    - Who touched it most recently?
    - Qui a modifié cette page en dernier ?
    - Who made this?
    - Is it new?
    - Which person has the latest version?
    - Who is responsible for this page?
    - Who's working on this page?
    - What's the date on it?
- connector: notion
  kind: parent
  questions:
    - Where does this page live?
    - Which database is this row in?
    - What does it belong to?
    - What page contains this one?
    - What's it inside?
    - Which page is above this?
    - What is this page part of?
    - Which page has this one?
- connector: notion
  kind: formatting
  questions:
    - What is emphasised?
    - Is any of it crossed out?
- connector: notion
  kind: write
  tool: API-get-block-children
  applies_if: .*text\.content
  needs: ['.*text\.(content|link\.url)|(results\.)?id|.*annotations\..+']
  questions:
    - Fix the typos on this page.
    - Add a paragraph at the end.
# An ambiguous question receives one copy of the text, without default formatting.
- connector: notion
  kind: translation
  tool: API-get-block-children
  applies_if: .*text\.content
  needs: ['.*plain_text|.*text\.link\.url|(results\.)?id|.*annotations\.(bold|italic|code)']
  questions:
    - Übersetze die Seite.
- connector: notion
  kind: formulas
  tool: API-retrieve-a-data-source
  applies_if: properties\..+\.formula\.expression
  needs: ['properties\..+\.formula\.expression']
  questions:
    - How is Urgency calculated?
    - Explain the formulas.
    - How does the due date work?

- connector: confluence
  kind: everyday
  questions:
    - Summarise this wiki page.
    - What's the content of the article?
    - What topics does the doc cover?
    - List the page titles.
    - What is on this page?
- connector: confluence
  kind: history
  questions:
    - Who wrote this?
    - How fresh is this page?
    - Which version is it on?
    - Whose page is this?
    - Who is in charge of this page?
    - Is this current?
    - How old is it?
    - Who's been working on it?
- connector: confluence
  kind: write
  questions:
    - Rename the page.
    - Tack a summary onto the end.
    - Correct the second paragraph.
- connector: confluence
  kind: ancestors
  questions:
    - Where in the wiki is this?
    - What sits above this page?
    - Which section is it in?
    - What is it filed under?
- connector: confluence
  kind: permissions
  questions:
    - Is this page locked down?
    - Can I delete it?
    - Who is it open to?
    - Who gets to see it?
    - Is it open to everyone?
    - Am I able to change it?

- connector: hubspot
  kind: everyday
  questions:
    - How much is each deal worth and who owns it?
    - List the contacts with their emails.
    - What stage are these deals at?
    - Which companies do we have?
    - When is the deal expected to close?
    - Who is the rep on this account, and what's the value?
- connector: hubspot
  kind: history
  questions:
    - What was the amount originally?
    - Has the stage moved?
    - When did we get this value, and from where?
    - Did the deal get bigger?
    - Is the amount going up?
    - What are the old values?
    - How has the deal progressed?
    - Compare the amount now with the first one.
- connector: hubspot
  kind: associations
  questions:
    - Who is this deal with?
    - Which company is it for?
- connector: hubspot
  kind: analytics
  questions:
    - How did they find us?
    - What have they been looking at?
    - Are they engaged?
    - Are they still active?
    - When did we first see this contact?
    - What pages do they view?
    - Where did the lead come from?
    - What have they been doing lately?
    - Are they looking at us?
    - Where do these leads come from?

- connector: salesforce
  kind: everyday
  questions:
    - Which cases are open and who owns them?
    - Show me the names of these records.
    - What did the query return?
    - Give me an overview of the account.
- connector: salesforce
  kind: audit
  questions:
    - Who entered this record?
    - How old is this record?
    - When was the last update?
    - Whose change is the latest?
    - Who made it?
    - When is this record from?
    - Which is the newest record?
    - Who is working on it lately?
- connector: salesforce
  kind: everyday
  tool: getObjectSchema
  applies_if: fields\.soapType
  needs: ['fields\.(name|label|type)']
  questions:
    - What fields does this object have?
    - Show each field's name and data type.
- connector: salesforce
  kind: write
  questions:
    - Which fields are required?
    - Which ones are read-only?
    - Create a record of this type.
    - Which fields need a value?
    - Which fields must I provide?
    - Which fields are open to me?
- connector: salesforce
  kind: address
  tool: get_record
  applies_if: (Billing|Mailing)Street
  needs: ['(Billing|Mailing)(Street|City|PostalCode)']
  questions:
    - Where are they?
    - Where do I send the invoice?

- connector: coda
  kind: everyday
  questions:
    - What's in this table?
    - Show the values of each row.
    - Which docs are there?
- connector: coda
  kind: owner
  questions:
    - Whose document is it?
- connector: coda
  kind: history
  questions:
    - Is it stale?
    - Which is the newest?
    - How recent is it?
    - Is it current?

- connector: gitlab
  kind: everyday
  tool: get_merge_request
  applies_if: iid
  needs: ['iid|title|state|description|(author|assignee)\.username|(source|target)_branch']
  questions:
    - What is this about and who has it?
    - Is the merge request still open?
- connector: gitlab
  kind: everyday
  tool: get_project
  applies_if: path_with_namespace
  needs: [id|name|description|default_branch|web_url]
  questions:
    - Describe this project.
- connector: gitlab
  kind: discussion
  tool: mr_discussions
  applies_if: notes\.body
  needs: ['id|notes\.(id|body|author\.username|position\..+)']
  questions:
    - Sum up the review.
    - Reply to the first thread.
- connector: gitlab
  kind: time
  tool: get_issue
  applies_if: time_stats\..+
  needs: [time_stats\..+]
  questions:
    - How much time has been spent?
    - What's the estimate?
- connector: gitlab
  kind: settings
  tool: get_project
  applies_if: merge_method
  needs: [merge_method|squash_option|wiki_enabled]
  questions:
    - How are merges configured?
    - Does the project have a wiki?

- connector: slack
  kind: everyday
  tool: slack_get_channel_history
  applies_if: messages\.(matches\.)?text
  needs: ['messages\.(matches\.)?(text|user|ts|thread_ts)|response_metadata\.next_cursor']
  questions:
    - Summarise the thread.
    - What did people say?
- connector: slack
  kind: everyday
  tool: slack_get_users
  applies_if: (user|members)\.real_name
  needs: ['(user|members)\.(id|name|real_name)']
  questions:
    - List the members of the workspace.
- connector: slack
  kind: everyday
  tool: slack_list_channels
  applies_if: channels\.name
  needs: ['channels\.(id|name|(topic|purpose)\.value)']
  questions:
    - Which channels are there and what are they for?
- connector: slack
  kind: roles
  tool: slack_get_users
  applies_if: (user|members)\.tz
  needs: ['(user|members)\.(is_admin|tz|tz_offset|profile\.email)']
  questions:
    - Who is an admin?
    - What time is it for them?

- connector: zendesk
  kind: everyday
  tool: get_ticket
  applies_if: tickets?\.subject
  needs: ['tickets?\.(id|subject|description|status|priority|assignee_id|requester_id)']
  questions:
    - What is the ticket about and is it solved?
    - List the tickets by priority.
- connector: zendesk
  kind: contact
  tool: get_ticket
  applies_if: tickets?\.via\.source\.from\.address
  needs: ['tickets?\.via\.source\.from\..+']
  questions:
    - Who sent this in?
    - Who is it from?
- connector: zendesk
  kind: audit
  tool: get_ticket_audits
  applies_if: audits\.metadata\..+
  needs: ['audits\.metadata\..+']
  questions:
    - Which browser did they use?
    - Where was the change made from?

# Questions that consist mostly of common words but need fields outside the `everyday` set.
- connector: jira
  kind: oblique-comments
  tool: getJiraIssue
  applies_if: fields\.comment\.comments\.created
  needs: ['fields\.comment\.comments\.body(\..+)?']
  questions:
    - What did they find?
    - How was it resolved?
    - Is there a fix?
    - What's the ETA?
    - What are we waiting for?
    - latest on APP-7
    - Give me all details
    - ¿Qué dijo el equipo?
- connector: jira
  kind: oblique-custom
  tool: getJiraIssue
  applies_if: fields\.customfield_\d+
  needs: ['fields\.customfield_\d+(\.(value|name))?']
  questions:
    - Who is this ticket for?
    - Is it in the backlog?
    - What's the request type?
    - What's the order number?
    - stroy points
- connector: jira
  kind: oblique-history
  tool: getJiraIssue
  applies_if: changelog\.histories\.created
  needs: ['changelog\.histories\.created']
  questions:
    - What is the status on 2026-03-04?
    - Since when does she have it?
- connector: jira
  kind: progress
  tool: getJiraIssue
  applies_if: fields\.progress\.total
  needs: ['fields\.progress\..+']
  questions:
    - Any time left?
    - What remains?
- connector: github
  kind: repository
  tool: search_issues
  applies_if: (items\.)?repository_url
  needs: ['(items\.)?repository_url']
  questions:
    - Which repos are these in?
    - group by project
- connector: github
  kind: milestone-progress
  tool: issue_read
  applies_if: milestone\.open_issues
  needs: ['milestone\.(open|closed)_issues']
  questions:
    - How far along is the milestone?
- connector: github
  kind: committer
  tool: get_commit
  applies_if: commit\.committer\.name
  needs: ['commit\.committer\.name']
  questions:
    - Who pushed it?
- connector: notion
  kind: dated
  tool: API-post-search
  applies_if: results\.created_time
  needs: ['results\.created_time']
  questions:
    - Which pages are from 2025?
    - List today's entries
- connector: notion
  kind: mine
  tool: API-post-search
  applies_if: results\.created_by\.id
  needs: ['results\.created_by\.id']
  questions:
    - Which pages are mine?
- connector: hubspot
  kind: origin
  tool: crm_search_objects
  applies_if: properties\.hs_analytics_source\.value
  needs: ['properties\.hs_analytics_source\.value']
  questions:
    - Where is this lead from?
    - Which leads are from search?
- connector: salesforce
  kind: children
  tool: salesforce_describe_object
  applies_if: childRelationships\.childSObject
  needs: ['childRelationships\.childSObject']
  questions:
    - Which objects have an account?
- connector: coda
  kind: counts
  tool: coda_list_documents
  applies_if: (items\.)?docSize\.totalRowCount
  needs: ['(items\.)?docSize\..+']
  questions:
    - What's the row count?
    - Number of pages in each doc?
- connector: coda
  kind: icon
  tool: coda_list_documents
  applies_if: (items\.)?icon\.name
  needs: ['(items\.)?icon\.name']
  questions:
    - Which emoji does each doc have?
