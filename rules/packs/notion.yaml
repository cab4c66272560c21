# Notion's API objects. Users name the properties, so those are only ever matched by `*`.
prose_tools: [API-retrieve-page-markdown, notion-fetch]

everyday: [
  notion, page, doc, document, note, database, table, data source, say, saying, made, message,
  written, wording, written on, written in, written here, topic, section, paragraph, value,
  information, info, tag, tagged, category, checked, ticked, article, passage, line, prose, reading,
  wiki, entire text, transcribe, recite, quote, stuff, card, db, board, label, block, children,
  runbook, guide, spec, roadmap, meeting note, project,
]

when:
  flags: ["*", details]
  icons: ["*", details]
  ids: ["*"]
  contact: ["*"]
  schema: ["*"]
  formatting: [stand out, look]
  editors: ["*", history, who, whose, owner, own, owned, mine, by me, from me, which person]
  parent: [
    "*", links, which database, what database, which table, what table, it in, this in, page in, above,
    within, hold, same, in a database, in a table, which board, what board,
  ]

objects:
  - object: notion-page
    tools: [
      API-post-search, API-retrieve-a-page, API-query-data-source, API-post-database-query,
      notion-search, notion-query-data-sources, notion_retrieve_page, notion_query_data_source,
      notion_query_database, notion_search, notion_find, notion_read_page,
    ]
    summary: id, link, dates, every property value
    shapes: [[object=page, id]]
    like: [entity]
    keep: [id, url]
    holds:
      property: [properties.*]

  - object: notion-block
    tools: [
      API-get-block-children, API-retrieve-a-block, notion_retrieve_block,
      notion_retrieve_block_children, notion_read_page,
    ]
    summary: id, type, text, dates
    shapes: [[object=block, id]]
    like: [entity]
    keep: [id, type]
    holds:
      block-body: [
        paragraph, heading_1, heading_2, heading_3, heading_4, bulleted_list_item,
        numbered_list_item, to_do, toggle, quote, callout, code, template, table_row, image, video,
        audio, file, pdf, bookmark, embed, table_of_contents,
      ]
      notion-block: [children]
    on_demand:
      flags: { fields: [object, has_children=false] }

  - object: notion-database
    tools: [
      API-post-search, API-retrieve-a-data-source, API-retrieve-a-database,
      notion_retrieve_database, notion_inspect_data_source, notion_search,
    ]
    summary: title, link, dates, columns and options
    shapes: [[object=database, id], [object=data_source, id]]
    like: [entity]
    keep: [id, url]
    holds:
      rich-text: [title, description]
    on_demand:
      parent: { fields: [database_parent] }
      schema: { fields: [properties.*.formula.expression, properties.*.status.groups] }
      ids:
        fields: [
          properties.*.id, properties.*.select.options.id, properties.*.multi_select.options.id,
          properties.*.status.options.id,
        ]
      flags:
        fields: [
          is_inline, properties.*.description=empty, properties.*.select.options.description=empty,
          properties.*.multi_select.options.description=empty,
          properties.*.status.options.description=empty,
        ]

  - object: notion-comment
    tools: [API-retrieve-a-comment, notion-get-comments, notion_retrieve_comments]
    summary: text, author, dates
    shapes: [[object=comment, id]]
    keep: [id, discussion_id, created_time, created_by, display_name]
    everyday: [comment, discussion, thread]
    holds:
      rich-text: [rich_text]
    on_demand:
      parent: { fields: [parent] }

  - object: notion-property-item
    tools: [API-retrieve-a-page-property]
    summary: the value
    shapes: [[object=property_item, id]]
    holds:
      rich-text: [title, rich_text]
      user: [people]

  - object: notion-user
    tools: [API-get-users, API-get-user]
    summary: name, id, email
    shapes: [[object=user, id, avatar_url]]
    on_demand:
      avatars: { fields: [avatar_url] }

parts:
  - object: entity
    holds:
      user: [created_by, last_edited_by]
    on_demand:
      editors: { fields: [created_by, last_edited_by] }
      parent: { fields: [parent] }
      icons: { fields: [cover, icon] }
      flags:
        fields: [public_url=empty, archived=false, is_archived=false, in_trash=false, is_locked=false]
    noise_if_scalar: [request_id]

  - object: property
    holds:
      rich-text: [title, rich_text]
      user: [people, created_by, last_edited_by]
      property: [rollup.array]
    on_demand:
      ids: { fields: [id, select.id, multi_select.id, status.id] }
      # The sibling key repeats the type.
      schema: { fields: [type] }
      formatting: { fields: [select.color, multi_select.color, status.color] }
      flags: { fields: [date.end=empty, date.time_zone=empty, has_more=false] }

  - object: block-body
    holds:
      rich-text: [rich_text, text, caption, cells]
      notion-block: [children]
    on_demand:
      formatting: { fields: [color=default, is_toggleable=false, caption=empty, icon=empty] }

  # Removes only redundant fields: default formatting and the second copy of the text.
  - object: rich-text
    on_demand:
      formatting:
        fields: [
          type=text, text==plain_text, href=empty, annotations=empty, annotations.bold=false,
          annotations.italic=false, annotations.strikethrough=false, annotations.underline=false,
          annotations.code=false, annotations.color=default, mention.user.object=user,
          mention.user.type=person, mention.user.avatar_url=empty,
        ]

  - object: user
    keep: [id, name]
    on_demand:
      contact: { fields: [person.email, person=empty] }
      flags: { fields: [object=user, type=person] }
      avatars: { fields: [avatar_url] }
