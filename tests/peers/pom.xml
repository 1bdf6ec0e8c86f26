<?xml version="1.0" encoding="UTF-8"?>
<!-- The Java brokers and clients that the tests run. Each module leaves target/classpath.txt. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>jmsgate.tests</groupId>
  <artifactId>peers</artifactId>
  <version>0</version>
  <packaging>pom</packaging>

  <modules>
    <module>artemis</module>
    <module>qpid</module>
    <module>bench</module>
    <module>activemq/v5</module>
    <module>activemq/v6</module>
    <module>driver/v5</module>
    <module>driver/v6</module>
    <module>driver/qpid</module>
    <module>behaviour/v5</module>
    <module>behaviour/v6</module>
    <module>joram</module>
  </modules>

  <properties>
    <maven.compiler.release>17</maven.compiler.release>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
    <artemis.version>2.57.0</artemis.version>
    <activemq5.version>5.17.7</activemq5.version>
    <activemq6.version>6.3.3</activemq6.version>
    <qpid-broker.version>9.2.1</qpid-broker.version>
    <qpid-jms.version>2.10.0</qpid-jms.version>
    <gson.version>2.11.0</gson.version>
    <slf4j.version>2.0.17</slf4j.version>
  </properties>

  <dependencies>
    <dependency><groupId>org.slf4j</groupId><artifactId>slf4j-api</artifactId><version>${slf4j.version}</version></dependency>
    <dependency><groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>${slf4j.version}</version></dependency>
  </dependencies>

  <build>
    <pluginManagement>
      <plugins>
        <plugin><artifactId>maven-resources-plugin</artifactId><version>3.3.1</version></plugin>
        <plugin><artifactId>maven-compiler-plugin</artifactId><version>3.13.0</version></plugin>
        <!-- A 5.x module names this plugin to compile ../src with javax.jms in place of jakarta.jms.
             Camel 4 has no javax form. -->
        <plugin>
          <artifactId>maven-antrun-plugin</artifactId>
          <version>3.1.0</version>
          <executions>
            <execution>
              <id>javax</id>
              <phase>generate-sources</phase>
              <goals><goal>run</goal></goals>
              <configuration>
                <target>
                  <delete dir="${project.build.directory}/javax"/>
                  <copy todir="${project.build.directory}/javax" encoding="UTF-8">
                    <fileset dir="${project.basedir}/../src/main/java" excludes="**/Camel.java"/>
                    <filterchain><replacestring from="jakarta.jms" to="javax.jms"/></filterchain>
                  </copy>
                </target>
              </configuration>
            </execution>
          </executions>
        </plugin>
      </plugins>
    </pluginManagement>
    <plugins>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <version>3.8.1</version>
        <executions>
          <execution>
            <id>classpath</id>
            <phase>compile</phase>
            <goals><goal>build-classpath</goal></goals>
            <configuration><outputFile>${project.build.directory}/classpath.txt</outputFile></configuration>
          </execution>
        </executions>
      </plugin>
    </plugins>
  </build>
</project>
