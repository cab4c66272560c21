# Coda's API objects, in camelCase or snake_case. Users name the columns, so `values` is kept whole.
prose_tools: [coda_get_page_content, coda_peek_page]

everyday: [coda, doc, document, page, table, column, cell, value, data, say, information, info]

when:
  size: ["*", details, big, how many, count, number, total]
  publishing: ["*", details, links, permissions]
  icons: [details, avatars, image]
  editors: ["*", history, who, mine, by me]
  parent_links: ["*", links, link, url]

objects:
  - object: coda-doc
    tools: [coda_list_documents, list_docs, get_doc_info, document_read, coda_resolve_link]
    summary: name, owner, dates, link, folder
    shapes: [[id, type=doc, href]]
    like: [item]
    everyday: [open it, open this, open the]
    on_demand:
      size: { fields: [docSize] }
      publishing: { fields: [published] }
      parent_links: { fields: [sourceDoc] }

  - object: coda-item
    tools: [
      coda_list_pages, coda_list_tables, coda_list_columns, coda_list_rows, coda_get_row,
      coda_resolve_link, list_pages, get_page, list_tables, get_table, list_columns, get_row,
      list_rows, table_rows_read, table_columns_read,
    ]
    summary: name, cell values, dates, link
    shapes: [[id, type, href, browserLink, name], [id, type=column, href]]
    ambiguous_shapes: [[id, type=row, values], [id, type, href, browserLink]]
    like: [item]
    on_demand:
      editors: { fields: [createdBy, updatedBy] }

parts:
  - object: item
    keep: [id, name, values, owner, ownerName, createdAt, updatedAt, browserLink]
    holds:
      reference: [parent, children, sourceDoc, parentTable, displayColumn, workspace, folder]
    on_demand:
      icons: { fields: [image, icon] }
    noise_if_scalar: [href]

  - object: reference
    on_demand:
      parent_links: { fields: [browserLink] }
    noise_if_scalar: [href]
