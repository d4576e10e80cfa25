param name string
param location string
param identityId string
param clientId string
param hostStorageName string
param packageUrl string
param serviceBusHost string
param telemetry string
param settings object
param maximumInstances int
param alwaysReady string[]
param updateStrategy string
param workspaceId string

var hostSettings = {
  AZURE_CLIENT_ID: clientId
  AzureWebJobsStorage__accountName: hostStorageName
  AzureWebJobsStorage__credential: 'managedidentity'
  AzureWebJobsStorage__clientId: clientId
  ServiceBus__fullyQualifiedNamespace: serviceBusHost
  ServiceBus__credential: 'managedidentity'
  ServiceBus__clientId: clientId
  APPLICATIONINSIGHTS_CONNECTION_STRING: telemetry
  APPLICATIONINSIGHTS_AUTHENTICATION_STRING: 'ClientId=${clientId};Authorization=AAD'
  // At least as many as host.json lets messages in at once, so that none waits under its lock.
  PYTHON_THREADPOOL_THREAD_COUNT: '16'
  // The app configures Azure Monitor itself. PYTHON_ENABLE_OPENTELEMETRY must stay unset: it crashes some
  // releases of the worker, and makes the host drop its record of the errors that escape a function.
  // The default sampler would keep five traces a second.
  OTEL_TRACES_SAMPLER: 'always_on'
}

resource plan 'Microsoft.Web/serverfarms@2023-12-01' = {
  name: name
  location: location
  kind: 'functionapp'
  sku: { name: 'FC1', tier: 'FlexConsumption' }
  properties: { reserved: true }
}

resource app 'Microsoft.Web/sites@2023-12-01' = {
  name: name
  location: location
  kind: 'functionapp,linux'
  identity: {
    type: 'UserAssigned'
    userAssignedIdentities: { '${identityId}': {} }
  }
  properties: {
    serverFarmId: plan.id
    httpsOnly: true
    keyVaultReferenceIdentity: identityId
    siteConfig: {
      minTlsVersion: '1.2'
      appSettings: [for it in items(union(settings, hostSettings)): { name: it.key, value: string(it.value) }]
    }
    functionAppConfig: {
      runtime: { name: 'python', version: '3.13' }
      // Azure takes this property from 2023-12-01 on, but that version's types were published without it.
      #disable-next-line BCP037
      siteUpdateStrategy: { type: updateStrategy }
      deployment: {
        storage: {
          type: 'blobContainer'
          value: packageUrl
          authentication: { type: 'UserAssignedIdentity', userAssignedIdentityResourceId: identityId }
        }
      }
      scaleAndConcurrency: {
        instanceMemoryMB: 2048
        maximumInstanceCount: maximumInstances
        alwaysReady: map(alwaysReady, it => {
          name: it == 'http' ? it : 'function:${replace(it, '-', '_')}'
          instanceCount: 1
        })
        // Python's default is one request an instance, which would start an instance for each buyer.
        triggers: { http: { perInstanceConcurrency: 16 } }
      }
    }
  }
}

resource diagnostics 'Microsoft.Insights/diagnosticSettings@2021-05-01-preview' = {
  scope: app
  name: 'daicho'
  properties: {
    workspaceId: workspaceId
    logs: [{ category: 'FunctionAppLogs', enabled: true }]
  }
}

output id string = app.id
output name string = app.name
output host string = app.properties.defaultHostName
