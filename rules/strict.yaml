# A stricter rule file to start from. docs/scanning.md explains each key.
#
# E-mail addresses, phone numbers and IP addresses stay recorded only: they are often the answer,
# and a mail tool cannot work without them.
version: 1

scan:
  # Redacts credentials before they reach the model.
  - id: redact-secrets
    in: results
    kinds: [secret]
    action: redact
    except:
      # A signed URL is meant to be followed, and expires by itself.
      - &signed-urls
        kinds: [aws-access-key, jwt, assigned-key]
        within:
          - "https://*X-Amz-Signature=*"
          - "https://*X-Goog-Signature=*"
          - "https://*?*Signature=*"
          - "https://*?*sig=*"
          - "https://*?jwt=*"
          - "https://*?token=eyJ*"
      # These tools exist to return a credential. Narrow these to your own tools' names.
      - tools: ["*create*token*", "*generate*token*", "*refresh*token*", "*create*key*", "*create*Token*", "*create*Key*"]

  # The model cannot send a credential to a tool.
  - id: block-secrets
    in: arguments
    kinds: [secret]
    action: block
    except:
      - *signed-urls

  - id: redact-account-numbers
    in: results
    kinds: [card, iban, ssn, national_id]
    action: redact

  - id: warn-of-injection
    in: results
    kinds: [injection]
    action: warn
