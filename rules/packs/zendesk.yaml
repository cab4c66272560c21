# Zendesk Support's API objects.

everyday: [
  zendesk, request, requester, customer, agent, case, problem, support, tag, tagged, say, created,
  updated, opened,
]

when:
  flags: ["*", details]
  client_metadata: ["*", details]
  ids: ["*"]
  contact: ["*", who, customer, requester]
  custom_fields: ["*", custom, order, number, type, kind]
  permissions: ["*"]

objects:
  - object: zendesk-ticket
    tools: [get_ticket, get_tickets, list_tickets, search_tickets]
    summary: subject, description, status, priority, tags, people, dates
    shapes: [[subject, requester_id, submitter_id], [subject, raw_subject]]
    keep: [
      id, subject, description, status, priority, type, tags, due_at, requester_id, assignee_id,
      group_id, organization_id, via.channel, created_at, updated_at,
    ]
    on_demand:
      contact: { fields: [via.source, recipient] }
      custom_fields: { fields: [custom_fields, fields] }
      formatting: { fields: [raw_subject==subject] }
      ids: { fields: [brand_id, ticket_form_id, external_id=empty, submitter_id==requester_id] }
      flags:
        fields: [
          collaborator_ids=empty, follower_ids=empty, email_cc_ids=empty,
          sharing_agreement_ids=empty, followup_ids=empty, forum_topic_id=empty, problem_id=empty,
          has_incidents=false, satisfaction_probability=empty, allow_channelback, allow_attachments,
          from_messaging_channel=false, generated_timestamp, encoded_id,
        ]
    noise_if_scalar: [url]

  - object: zendesk-comment
    tools: [get_ticket_comments, list_ticket_comments]
    summary: text, author, date, attachments
    shapes: [[body, html_body, public]]
    like: [comment]
    everyday: [comment, reply, conversation, thread, said, wrote]

  - object: zendesk-audit
    tools: [get_ticket_audits]
    summary: events, author, date
    shapes: [[ticket_id, events, author_id]]
    keep: [id, created_at, author_id]
    everyday: [audit, change, changed, history, happened]
    holds:
      comment: [events]
    on_demand:
      client_metadata: { fields: [metadata] }

  - object: zendesk-user
    tools: [get_user, list_users, search_users]
    summary: name, email, phone, role, organization, dates
    shapes: [[role, restricted_agent], [role, ticket_restriction]]
    keep: [id, name, email, phone, role, organization_id, active, notes, user_fields]
    everyday: [people]
    on_demand:
      contact: { fields: [time_zone, iana_time_zone, locale, locale_id, shared_phone_number] }
      permissions:
        fields: [
          role_type, custom_role_id, moderator, ticket_restriction, only_private_comments,
          restricted_agent, shared, shared_agent, chat_only, report_csv, two_factor_auth_enabled,
        ]
      flags:
        fields: [signature, alias=empty, details=empty, external_id=empty, suspended=false]
      avatars: { fields: [photo] }
    noise_if_scalar: [url]

parts:
  - object: comment
    keep: [id, body, public, author_id, created_at]
    on_demand:
      # `html_body` can contain links and images that `body` lacks, so only exact copies are
      # removed.
      formatting: { fields: [plain_body==body, html_body==body] }
      client_metadata: { fields: [metadata] }
      flags: { fields: [audit_id, attachments=empty] }
    noise: [attachments.thumbnails]
    noise_if_scalar: [attachments.url]
