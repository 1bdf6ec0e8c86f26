<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>jmsgate.tests</groupId>
    <artifactId>peers</artifactId>
    <version>0</version>
    <relativePath>../pom.xml</relativePath>
  </parent>
  <artifactId>artemis</artifactId>
  <dependencies>
    <dependency>
      <groupId>org.apache.artemis</groupId>
      <artifactId>artemis-server</artifactId>
      <version>${artemis.version}</version>
    </dependency>
    <dependency>
      <groupId>org.apache.artemis</groupId>
      <artifactId>artemis-amqp-protocol</artifactId>
      <version>${artemis.version}</version>
    </dependency>
    <dependency>
      <groupId>org.apache.artemis</groupId>
      <artifactId>artemis-openwire-protocol</artifactId>
      <version>${artemis.version}</version>
    </dependency>
    <!-- Artemis's OpenWire support takes its codec from this client; one 5.x release serves all the peers. -->
    <dependency>
      <groupId>org.apache.activemq</groupId>
      <artifactId>activemq-client</artifactId>
      <version>${activemq5.version}</version>
    </dependency>
  </dependencies>
  <build>
    <plugins>
      <!-- It also embeds the very release that it was compiled against; unpacked here, those classes come first. -->
      <plugin>
        <artifactId>maven-antrun-plugin</artifactId>
        <executions>
          <execution>
            <id>javax</id>
            <configuration>
              <target combine.self="override">
                <unzip src="${org.apache.artemis:artemis-openwire-protocol:jar}" dest="${project.build.directory}/embedded">
                  <patternset includes="*.jar"/>
                </unzip>
                <unzip dest="${project.build.outputDirectory}">
                  <fileset dir="${project.build.directory}/embedded"/>
                </unzip>
              </target>
            </configuration>
          </execution>
        </executions>
      </plugin>
    </plugins>
  </build>
</project>
