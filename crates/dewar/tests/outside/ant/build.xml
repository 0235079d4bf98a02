<project name="report" default="run">
  <target name="compile">
    <mkdir dir="out/classes"/>
    <javac srcdir="." destdir="out/classes" classpath="${libraries}" includeantruntime="false">
      <compilerarg line="-Xlint:all,-path -Werror"/>
    </javac>
  </target>
  <target name="jar" depends="compile">
    <jar destfile="out/report.jar" basedir="out/classes">
      <manifest>
        <attribute name="Main-Class" value="com.example.Report"/>
        <attribute name="Implementation-Version" value="1.2"/>
        <attribute name="Class-Path" value="${libraries}"/>
      </manifest>
    </jar>
  </target>
  <target name="run" depends="jar">
    <java jar="out/report.jar" fork="true" failonerror="true" output="out/report.txt">
      <arg value="'a b' c"/>
    </java>
  </target>
</project>
