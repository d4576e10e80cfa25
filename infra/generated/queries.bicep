// Written by `python -m infra.generate`.

@export()
var savedQueries = {
  'affected-customers.kql': loadTextContent('../../shared/kql/affected-customers.kql')
  'affected-orders.kql': loadTextContent('../../shared/kql/affected-orders.kql')
  'backlog.kql': loadTextContent('../../shared/kql/backlog.kql')
  'compensated.kql': loadTextContent('../../shared/kql/compensated.kql')
  'dead-lettered.kql': loadTextContent('../../shared/kql/dead-lettered.kql')
  'exceptions.kql': loadTextContent('../../shared/kql/exceptions.kql')
  'failing-tasks.kql': loadTextContent('../../shared/kql/failing-tasks.kql')
  'failure-rate.kql': loadTextContent('../../shared/kql/failure-rate.kql')
  'failures-over-time.kql': loadTextContent('../../shared/kql/failures-over-time.kql')
  'replayed.kql': loadTextContent('../../shared/kql/replayed.kql')
  'retries.kql': loadTextContent('../../shared/kql/retries.kql')
  'service-bus-errors.kql': loadTextContent('../../shared/kql/service-bus-errors.kql')
  'service-bus-traffic.kql': loadTextContent('../../shared/kql/service-bus-traffic.kql')
  'undelivered-events.kql': loadTextContent('../../shared/kql/undelivered-events.kql')
  'when-it-failed.kql': loadTextContent('../../shared/kql/when-it-failed.kql')
}

@export()
var alertQueries = {
  'failure-rate.kql': loadTextContent('../../shared/kql/alerts/failure-rate.kql')
  'missing-heartbeat.kql': loadTextContent('../../shared/kql/alerts/missing-heartbeat.kql')
  'new-entries.kql': loadTextContent('../../shared/kql/alerts/new-entries.kql')
  'open-entries.kql': loadTextContent('../../shared/kql/alerts/open-entries.kql')
  'outbox-age.kql': loadTextContent('../../shared/kql/alerts/outbox-age.kql')
  'overdue-orders.kql': loadTextContent('../../shared/kql/alerts/overdue-orders.kql')
  'pauses.kql': loadTextContent('../../shared/kql/alerts/pauses.kql')
  'unsettled-messages.kql': loadTextContent('../../shared/kql/alerts/unsettled-messages.kql')
}
