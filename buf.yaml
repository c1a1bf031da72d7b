version: v2
modules:
  - path: proto
lint:
  use:
    - STANDARD
  except:
    # The services are Ingest, Query and so on.
    - SERVICE_SUFFIX
breaking:
  use:
    - FILE
