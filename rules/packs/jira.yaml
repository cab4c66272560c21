# Jira Cloud and Data Center: the REST API's own JSON, and mcp-atlassian's flat snake_case form.

everyday: [
  jira, bug, story, card, work item, project, label, labelled, labeled, tag, tagged, component,
  reporter, reported, filed, opened, created, updated, resolution, problem, request, fix version,
  critical, major, minor, say, raised, raised by, submitted, requester, defect, what s wrong,
  what is wrong, board, standup, stand up, needs doing, tix, status report, asking us to,
]

when:
  # Any field can be a custom field, so no word list can be exhaustive.
  custom_fields: [
    "*", custom, started, top, rank, ranked, eta, goal, scope, expected, delivery date, how serious,
    backlog, which board, what board, request type, type of request, kind of request, key date,
    are the date, what date,
  ]
  worklog: [details, time, remain, left to do]
  watchers: ["*", details, reactions, how many user]
  type_details: ["*", details]
  rendered_html: ["*", details]
  flags: ["*", details, active, still here]
  ids: ["*"]
  contact: ["*"]
  transitions: [workflow, permissions, option, choice, next]
  edit_metadata: [schema, write, custom, permissions]
  links: [
    story, task, remain, left to do, outstanding, before, original, it have, this have, ready to,
  ]
  # What is planned, awaited or proposed has no field, so people write it in a comment.
  comments: [
    eta, next step, option, action, waiting on, waiting for, still waiting, on hold, blocked,
    blocker, do next, happen next, most recent on, according to, ready to,
  ]

objects:
  - object: jira-issue
    tools: [
      getJiraIssue, searchJiraIssuesUsingJql, jira_get_issue, jira_search, jira_get_board_issues,
      jira_get_sprint_issues, jira_get_project_issues, jira_batch_get_changelogs,
    ]
    summary: summary, description, status, type, priority, people, labels, versions, parent, dates
    shapes: [[key, fields.summary], [key, fields, self], [key, summary, issuetype]]
    ambiguous_shapes: [[key, fields, id], [key, summary, id], [key, summary, status]]
    like: [issue-fields]
    keep: [id, key]
    holds:
      issue-fields: [fields, renderedFields]
      change: [changelog.histories, changelogs]
      transition: [transitions]
      field-definition: [editmeta.fields.*]
    on_demand:
      history: { fields: [changelog, changelogs] }
      transitions: { fields: [transitions, operations] }
      edit_metadata: { fields: [editmeta, schema] }
      custom_fields: { fields: [names] }
      rendered_html: { fields: [renderedFields, versionedRepresentations] }
    noise: [url=*/rest/api/*]
    noise_if_scalar: [self, expand]

  - object: jira-comment
    shapes: [[body, updateAuthor, created]]
    ambiguous_shapes: [[body, author, created, id]]
    like: [entry]
    everyday: [comment]

  - object: jira-worklog
    tools: [jira_get_worklog]
    summary: author, time spent, comment, dates
    shapes: [[timeSpent, author, started]]
    like: [entry]

  - object: jira-change
    ambiguous_shapes: [[items, author, created]]
    like: [change]

  - object: jira-transition
    tools: [
      getTransitionsForJiraIssue, jira_get_transitions, getJiraIssueTypeMetaWithFields,
      getJiraIssueRemoteIssueLinks,
    ]
    shapes: [[to.statusCategory, name, id]]
    ambiguous_shapes: [[to, name, id]]
    like: [transition]

  - object: jira-project
    tools: [getVisibleJiraProjects, getJiraProjectIssueTypesMetadata, jira_get_all_projects]
    summary: key, name, description, lead, issue types
    shapes: [[key, name, projectTypeKey], [key, name, issueTypes]]
    ambiguous_shapes: [[key, name, lead]]
    keep: [id, key, name, description, url, projectTypeKey]
    holds:
      user: [lead, components.lead, components.assignee, components.realAssignee]
      resource: [issueTypes, versions, components, projectCategory]
    noise: [avatarUrls]
    noise_if_scalar: [self, expand, avatar_url]

  - object: jira-user
    tools: [lookupJiraAccountId, jira_get_issue_watchers, jira_get_user_profile]
    summary: name, account id, email
    shapes: [[displayName, avatarUrls]]
    ambiguous_shapes: [[display_name, avatar_url, email]]
    like: [avatar]
    noise_if_scalar: [expand]

  - object: jira-permission-grant
    ambiguous_shapes: [[holder, permission]]
    noise_if_scalar: [self, holder.expand]

parts:
  - object: issue-fields
    keep: [summary, description, duedate, labels, created, updated]
    holds:
      user: [assignee, reporter, creator]
      status: [status]
      priority: [priority]
      issue-type: [issuetype]
      resolution: [resolution]
      project: [project]
      version: [fixVersions, versions]
      component: [components]
      linked-issue: [parent, subtasks, issuelinks.inwardIssue, issuelinks.outwardIssue]
      entry: [comment.comments, comments, worklog.worklogs, worklogs, attachment, attachments]
      resource: [
        customfield_*, customfield_*.child, issuelinks, issuelinks.type, comment, votes, watches,
        security,
      ]
    on_demand:
      comments: { fields: [comment, comments] }
      attachments: { fields: [attachment, attachments] }
      links: { fields: [issuelinks, subtasks] }
      custom_fields: { fields: [customfield_*] }
      worklog:
        fields: [
          worklog, worklogs, timetracking, progress, aggregateprogress, workratio, aggregatetimespent,
          aggregatetimeestimate, aggregatetimeoriginalestimate,
        ]
      watchers: { fields: [watches, votes] }
      flags:
        fields: [
          lastViewed, statusCategory, issuerestriction, security=empty, environment=empty,
          resolutiondate=empty, versions=empty, timespent=empty, timeestimate=empty,
          timeoriginalestimate=empty,
        ]

  # A comment, a work log or an attachment.
  - object: entry
    holds:
      user: [author, updateAuthor]
    on_demand:
      flags: { fields: [updateAuthor==author] }
    noise_if_scalar: [self, thumbnail]

  - object: change
    holds:
      user: [author]

  - object: transition
    holds:
      resource: [to, to.statusCategory]
      field-definition: [fields.*]

  - object: field-definition
    holds:
      resource: [allowedValues]
    noise_if_scalar: [autoCompleteUrl]

  - object: linked-issue
    keep: [key, fields.summary]
    holds:
      status: [fields.status]
      priority: [fields.priority]
      issue-type: [fields.issuetype]
    on_demand:
      ids: { fields: [id] }
    noise_if_scalar: [self]

  - object: user
    like: [avatar]
    # A write names a user by `accountId`, or on Data Center by `name`.
    keep: [displayName, accountId]
    on_demand:
      ids: { fields: [key] }
      contact: { fields: [emailAddress, email, timeZone] }
      flags: { fields: [active=true, accountType=atlassian, name==display_name] }

  - object: status
    like: [resource]
    keep: [name, statusCategory.name]
    holds:
      resource: [statusCategory]
    on_demand:
      ids: { fields: [id, statusCategory.id, statusCategory.key] }
      type_details: { fields: [description, color, statusCategory.colorName] }

  - object: priority
    like: [resource]
    on_demand:
      ids: { fields: [id] }

  - object: issue-type
    like: [resource]
    on_demand:
      ids: { fields: [id, entityId] }
      type_details: { fields: [description, subtask=false, hierarchyLevel] }

  - object: resolution
    like: [resource]
    on_demand:
      ids: { fields: [id] }
      type_details: { fields: [description] }

  - object: project
    like: [resource]
    holds:
      resource: [projectCategory]
    on_demand:
      ids: { fields: [id] }
      type_details: { fields: [projectTypeKey, simplified, projectCategory] }

  - object: version
    like: [resource]
    on_demand:
      ids: { fields: [id] }
      type_details: { fields: [description, archived=false] }

  - object: component
    like: [resource]
    on_demand:
      ids: { fields: [id] }
      type_details: { fields: [description] }

  - object: avatar
    on_demand:
      avatars: { fields: [avatarUrls, avatar_url] }
    noise_if_scalar: [self]

  # The fields that the API adds to every named resource.
  - object: resource
    noise: [avatarUrls]
    noise_if_scalar: [self, iconUrl, avatarId, avatar_url]
