# Confluence's REST API, v1 and v2, and mcp-atlassian's simplified pages. A body is never cut.
prose_tools: [confluence_get_page_diff]

everyday: [
  confluence, wiki, page, doc, document, article, blog post, say, saying, made, message, written,
  wording, written on, written in, written here, excerpt, topic, section, information, info,
  paragraph, passage, line, prose, reading, transcribe, recite, quote, documented, documentation,
  write up, note, runbook, guide, spec,
]

when:
  flags: ["*", details, order, ordered, first, next]
  urls: ["*", details]
  ids: ["*"]
  contact: ["*"]
  history: ["*", owner, own, owned, whose, mine, by me, from me, my page, our page, who]
  ancestors: ["*", links, space, it in, this in, page in, above, below, within]
  attachments: ["*"]
  permissions: ["*", who, what can]

objects:
  - object: confluence-content
    tools: [
      getConfluencePage, searchConfluenceUsingCql, getConfluencePageDescendants,
      getPagesInConfluenceSpace, getConfluencePageFooterComments, getConfluencePageInlineComments,
      confluence_get_page, confluence_search, confluence_get_page_children,
      confluence_get_page_history, confluence_get_page_restrictions, confluence_get_attachments,
    ]
    summary: title, body, space, author, last editor, dates, link
    shapes: [
      [title, status, _expandable], [title, _links.webui], [title, spaceId, status],
    ]
    ambiguous_shapes: [[title, type, _links], [title, version, _links]]
    like: [content]

  # A page in mcp-atlassian's format.
  - object: confluence-simple-page
    tools: [confluence_get_page, confluence_search, confluence_get_page_children]
    shapes: [[title, url, space.key, created]]
    keep: [id, title, url, space, author, version, content, created, updated]
    on_demand:
      attachments: { fields: [attachments] }
      ancestors: { fields: [ancestors] }

  # A comment as mcp-atlassian gives it.
  - object: confluence-simple-comment
    tools: [confluence_get_comments, confluence_get_inline_comments]
    ambiguous_shapes: [[id, body, created, updated]]
    keep: [id, body, author, created, updated]
    everyday: [comment, discussion, thread]
    on_demand:
      flags: { fields: [title==body] }

  - object: confluence-space
    tools: [getConfluenceSpaces]
    summary: key, name, description, link
    shapes: [[key, name, _expandable], [key, name, _links.webui]]
    ambiguous_shapes: [[key, name, _links]]
    like: [resource]
    keep: [id, key, name, description]
    everyday: [space]
    holds:
      content: [homepage]
      text: [description.*]
      user: [history.createdBy]
    on_demand:
      flags: { fields: [lookAndFeel] }
    noise: [icon]

  - object: confluence-search-result
    shapes: [[excerpt, entityType], [excerpt, resultGlobalContainer]]
    keep: [title, excerpt, url, lastModified]
    holds:
      content: [content]
      user: [user]
      confluence-space: [space]
    on_demand:
      ancestors: { fields: [breadcrumbs, resultParentContainer] }
      flags: { fields: [score, friendlyLastModified] }
    noise_if_scalar: [iconCssClass]

  - object: confluence-version
    ambiguous_shapes: [[by, when, number]]
    like: [resource]
    keep: [number, when, message]
    holds:
      user: [by, collaborators.users]
      content: [content]

  - object: confluence-user
    shapes: [[displayName, profilePicture]]
    like: [resource]
    holds:
      confluence-space: [personalSpace]
    on_demand:
      avatars: { fields: [profilePicture] }

parts:
  - object: content
    like: [resource]
    keep: [id, title, type, status, version.number]
    holds:
      content: [container, ancestors, children.*.results, descendants.*.results]
      space: [space]
      text: [body.*]
      user: [
        version.by, history.createdBy, history.ownedBy, history.lastUpdated.by,
        restrictions.*.restrictions.user.results,
      ]
      resource: [
        version, history, history.lastUpdated, body, metadata, extensions, children, children.*,
        descendants, descendants.*, childTypes.*, restrictions, restrictions.*,
      ]
    on_demand:
      history:
        fields: [
          history.lastUpdated, history.previousVersion, history.nextVersion, history.contributors,
          history.latest, lastOwnerId, version.friendlyWhen, version.minorEdit,
          version.contentTypeModified, version.collaborators,
        ]
      ancestors: { fields: [container, ancestors, childTypes] }
      permissions: { fields: [operations, restrictions] }
      ids:
        fields: [
          ari, base64EncodedAri, version.confRev, version.syncRev, version.syncRevSource,
          version.ncsStepVersion, version.ncsStepVersionSource,
        ]
      flags: { fields: [position, extensions.position, extensions=empty] }
    noise: [macroRenderedOutput=empty]

  - object: space
    like: [resource]
    keep: [key, name]
    on_demand:
      ids: { fields: [id, ari] }
      urls: { fields: [_links] }
      flags: { fields: [type, status=current, alias==key, lookAndFeel] }
    noise: [icon]

  - object: text
    like: [resource]
    noise: [embeddedContent=empty]

  - object: user
    like: [resource]
    keep: [displayName]
    holds:
      confluence-space: [personalSpace]
    on_demand:
      ids: { fields: [accountId, userKey] }
      contact: { fields: [email, timeZone, locale] }
      flags:
        fields: [
          type=known, accountType=atlassian, publicName==displayName, isExternalCollaborator=false,
          isGuest=false, accountStatus=active,
        ]
      avatars: { fields: [profilePicture] }

  - object: resource
    on_demand:
      urls: { fields: [_links.tinyui, _links.editui, _links.edituiv2] }
    noise: [_expandable, _links=empty]
    noise_if_scalar: [_links.self, _links.context, _links.collection]
