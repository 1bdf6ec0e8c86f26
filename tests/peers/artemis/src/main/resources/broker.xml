<?xml version="1.0" encoding="UTF-8"?>
<!-- Address settings and the dead-letter and expiry queues are those of a newly created stock broker. -->
<configuration xmlns="urn:activemq">
  <core xmlns="urn:activemq:core">
    <name>artemis</name>
    <persistence-enabled>${broker.persistent}</persistence-enabled>
    <journal-type>NIO</journal-type>
    <max-disk-usage>-1</max-disk-usage>
    <jmx-management-enabled>false</jmx-management-enabled>
    <!-- A rebuild touches this file, and a reload would remove the acceptors, which are not in it. -->
    <configuration-file-refresh-period>-1</configuration-file-refresh-period>
    <!-- Tests suspend the process, which the analyzer would take for a hang. -->
    <critical-analyzer>false</critical-analyzer>

    <security-settings>
      <security-setting match="#">
        <permission type="createNonDurableQueue" roles="full,limited"/>
        <permission type="deleteNonDurableQueue" roles="full,limited"/>
        <permission type="createDurableQueue" roles="full,limited"/>
        <permission type="deleteDurableQueue" roles="full,limited"/>
        <permission type="createAddress" roles="full,limited"/>
        <permission type="deleteAddress" roles="full,limited"/>
        <permission type="consume" roles="full,limited"/>
        <permission type="browse" roles="full,limited"/>
        <permission type="send" roles="full,limited"/>
        <permission type="manage" roles="full,limited"/>
      </security-setting>
      <security-setting match="denied.#">
        <permission type="createNonDurableQueue" roles="full"/>
        <permission type="deleteNonDurableQueue" roles="full"/>
        <permission type="createDurableQueue" roles="full"/>
        <permission type="deleteDurableQueue" roles="full"/>
        <permission type="createAddress" roles="full"/>
        <permission type="deleteAddress" roles="full"/>
        <permission type="consume" roles="full"/>
        <permission type="browse" roles="full"/>
        <permission type="send" roles="full"/>
        <permission type="manage" roles="full"/>
      </security-setting>
    </security-settings>

    <address-settings>
      <address-setting match="#">
        <dead-letter-address>DLQ</dead-letter-address>
        <expiry-address>ExpiryQueue</expiry-address>
        <redelivery-delay>0</redelivery-delay>
        <address-full-policy>PAGE</address-full-policy>
        <auto-create-queues>true</auto-create-queues>
        <auto-create-addresses>true</auto-create-addresses>
        <auto-delete-queues>false</auto-delete-queues>
        <auto-delete-addresses>false</auto-delete-addresses>
      </address-setting>
    </address-settings>

    <addresses>
      <address name="DLQ"><anycast><queue name="DLQ"/></anycast></address>
      <address name="ExpiryQueue"><anycast><queue name="ExpiryQueue"/></anycast></address>
    </addresses>
  </core>
</configuration>
