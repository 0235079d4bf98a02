<Server port="-1">
  <Listener className="org.apache.catalina.startup.VersionLoggerListener"/>
  <Listener className="org.apache.catalina.core.JreMemoryLeakPreventionListener"/>
  <Listener className="org.apache.catalina.core.ThreadLocalLeakPreventionListener"/>
  <Service name="Catalina">
    <Connector address="127.0.0.1" port="${port.http}"/>
    <Connector address="127.0.0.1" port="${port.tls}" SSLEnabled="true" secure="true" scheme="https">
      <SSLHostConfig>
        <Certificate certificateKeystoreFile="../keys.p12" certificateKeystorePassword="password"/>
      </SSLHostConfig>
    </Connector>
    <Engine name="Catalina" defaultHost="localhost">
      <Host name="localhost">
        <Context path="" docBase="${catalina.base}/../site"/>
      </Host>
    </Engine>
  </Service>
</Server>
