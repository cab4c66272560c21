# Salesforce's records, descriptions of objects and list views. Whatever a SELECT names is kept, and
# custom fields (`*__c`) always are.
prose_tools: [
  get_object_fields, salesforce_query_records, salesforce_aggregate_query, salesforce_search_all,
  salesforce_search_objects, salesforce_describe_object,
]

everyday: [
  salesforce, crm, sobject, account, case, lead, opportunity, deal, contact, customer, client,
  company, amount, value, worth, how much, people, query, rep, first name, last name, stage name,
  queried, soql, info, information, opp, it close, they close,
]

when:
  flags: ["*", details]
  urls: ["*", details]
  addresses: ["*", contact]
  preferences: ["*", settings]
  schema: ["*", value, default, must, need, needed, key, sort, filter, group by]
  view_history: ["*", history]
  relationships: [links, which object, what object]

objects:
  - object: salesforce-record
    tools: [
      run_soql_query, run_sosl_search, get_record, soqlQuery, find, getRelatedRecords,
      listRecentSobjectRecords, getUserInfo, salesforce_query_records, salesforce_search_all,
    ]
    summary: all selected, business and custom fields, owner, dates
    shapes: [[attributes.url=/services/data/*], [Id, SystemModstamp]]
    keep: [Id, Name, OwnerId, CreatedDate, LastModifiedDate, attributes.type, "*__c"]
    holds:
      # Related records and the rows of a subquery.
      salesforce-record: ["*"]
    on_demand:
      view_history:
        fields: [
          SystemModstamp, LastViewedDate, LastReferencedDate, LastCURequestDate, LastCUUpdateDate,
        ]
      addresses:
        fields: [
          BillingAddress, ShippingAddress, MailingAddress, OtherAddress, Address, BillingStreet,
          BillingPostalCode, ShippingStreet, ShippingCity, ShippingState, ShippingPostalCode,
          ShippingCountry, MailingStreet, MailingPostalCode, OtherStreet, OtherCity, OtherState,
          OtherPostalCode, OtherCountry, "*Latitude", "*Longitude", "*GeocodeAccuracy", Latitude,
          Longitude, GeocodeAccuracy, Fax, OtherPhone, HomePhone, AssistantPhone,
        ]
      preferences: { fields: [UserPreferences*, UserPermissions*, EmailPreferences*] }
      urls: { fields: [attributes.url] }
      avatars: { fields: [PhotoUrl, FullPhotoUrl] }
      flags:
        fields: [
          IsDeleted=false, MasterRecordId=empty, Jigsaw, JigsawCompanyId,
          JigsawContactId, IsEmailBounced=false, EmailBouncedReason=empty, EmailBouncedDate=empty,
        ]
    noise_if_scalar: [
      SmallPhotoUrl, MediumPhotoUrl, BannerPhotoUrl, SmallBannerPhotoUrl, MediumBannerPhotoUrl,
    ]

  - object: salesforce-object-description
    tools: [get_object_fields, getObjectSchema, salesforce_describe_object]
    summary: name, label and type of each field
    shapes: [[keyPrefix, labelPlural]]
    keep: [name, label, fields.name, fields.label, fields.type]
    everyday: [
      field, column, attribute, schema, label, data type, api name, structure, defined,
    ]
    holds:
      field-description: [fields]
    on_demand:
      relationships: { fields: [childRelationships] }
      schema: { fields: [recordTypeInfos, supportedScopes, actionOverrides, namedLayoutInfos] }
      urls: { fields: [urls] }

  - object: salesforce-list-view-column
    shapes: [[fieldNameOrPath, selectListItem]]
    keep: [fieldNameOrPath, label, type]
    on_demand:
      flags:
        fields: [ascendingLabel, descendingLabel, selectListItem, sortable, hidden=false]

parts:
  - object: field-description
    on_demand:
      schema:
        fields: [
          aggregatable, aiPredictionField, autoNumber, byteLength, calculated, calculatedFormula,
          cascadeDelete, caseSensitive, compoundFieldName, controllerName, createable, custom,
          defaultValue, defaultValueFormula, defaultedOnCreate, dependentPicklist,
          deprecatedAndHidden, digits, displayLocationInDecimal, encrypted, externalId,
          extraTypeInfo, filterable, filteredLookupInfo, formulaTreatNullNumberAsZero, groupable,
          highScaleNumber, htmlFormatted, idLookup, inlineHelpText=empty, length, mask, maskType,
          nameField, namePointing, nillable, permissionable, picklistValues, polymorphicForeignKey,
          precision, queryByDistance, referenceTargetField, referenceTo=empty,
          relationshipName=empty, relationshipOrder, restrictedDelete, restrictedPicklist, scale,
          searchPrefilterable, soapType, sortable, unique, updateable, writeRequiresMasterRead,
        ]
