# HubSpot's CRM objects, v3 and the older forms in which a property carries its own history. Only
# properties that HubSpot itself defines are matched by name.

everyday: [
  hubspot, HubSpot, crm, deal, contact, company, account, customer, client, lead, meeting,
  opportunity, amount, value, worth, how much, size, deal size, big, biggest, large, largest,
  pipeline, money, price, close date, closing, expected to close, sale, sales rep, rep, first name,
  last name, email, people, won, lost, valued, dollar, money involved, money is involved, at stake,
  sum, figure, funnel, salesperson, sales owner, account manager, prospect, business, firm,
  deal value, info, information, seller, opp, it close, they close, support ticket,
]

when:
  system_properties: ["*", details, history, new]
  list_memberships: ["*", details, which list, what list]
  ids: ["*", history]
  history: ["*", trend, trending, higher, lower]
  analytics: [
    "*", history, active, recent, recently, latest, find, found, see, look at, looking at, view,
    first, doing, up to, where, from, came in, come in, they read, she read, he read, who read,
  ]

objects:
  - object: hubspot-record
    tools: [
      search_crm_objects, get_crm_objects, query_crm_data, hubspot-list-objects,
      hubspot-search-objects, hubspot-batch-read-objects, hubspot-get-engagement, crm_get_object,
      crm_search_objects, crm_list_objects, crm_batch_read_objects, crm_get_contact,
      crm_get_company, crm_search_contacts, crm_search_companies, notes_list,
      engagement_details_get, hubspot_get_active_contacts, hubspot_get_active_companies,
      hubspot_get_company_activity, hubspot_get_tickets,
    ]
    summary: current property values, dates, associations
    shapes: [
      [id, properties.hs_object_id], [vid, properties],
      [companyId, properties], [dealId, properties], [objectId, portalId, properties],
    ]
    ambiguous_shapes: [[id, properties, createdAt, updatedAt]]
    keep: [id, vid, dealId, companyId, createdAt, updatedAt]
    holds:
      property: [properties.*]
    on_demand:
      history: { fields: [merge-audits, stateChanges] }
      analytics:
        fields: [
          properties.hs_analytics_*, properties.hs_social_*, properties.first_conversion_date,
          properties.first_conversion_event_name, properties.recent_conversion_date,
          properties.recent_conversion_event_name, properties.num_conversion_events,
          properties.hs_latest_source*, form-submissions,
        ]
      ids:
        fields: [
          portalId, canonical-vid==vid, merged-vids=empty, identity-profiles, profile-token,
          properties.hs_object_id, properties.hs_all_contact_vids, properties.hs_all_owner_ids,
          properties.hs_all_team_ids, properties.hs_all_accessible_team_ids,
          properties.hs_user_ids_of_all_owners,
        ]
      list_memberships: { fields: [list-memberships] }
      system_properties:
        fields: [
          archived=false, isDeleted=false, is-contact=true,
          properties.hs_object_source*, properties.hs_is_contact, properties.hs_is_unworked,
          properties.hs_email_domain, properties.hs_registered_member, properties.hs_membership_*,
          properties.hs_prospecting_agent_*, properties.hs_currently_enrolled_*,
          properties.hs_sequences_*, properties.hs_body_preview_html,
          properties.hs_body_preview_is_truncated, properties.hs_task_is_completed_*,
          properties.hs_searchable_calculated_*, properties.hs_calculated_*,
          # As scalars, these occur only beside `createdAt` and `updatedAt`.
          properties.createdate=*, properties.hs_createdate=*, properties.lastmodifieddate=*,
          properties.hs_lastmodifieddate=*,
        ]

parts:
  - object: property
    on_demand:
      history:
        fields: [versions, timestamp, source, sourceId, updatedByUserId, persistenceTimestamp]
    # It repeats the property's key.
    noise_if_scalar: [versions.name]
