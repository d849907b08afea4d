// As much of the Editor as the package calls. It notes what it is asked to do.
using System;
using System.Collections.Generic;
using System.IO;
using UnityEditor.Build.Reporting;
using UnityEngine;
using Object = UnityEngine.Object;

namespace UnityEditor
{
    public class Editor
    {
        public Object target;
        public virtual void OnInspectorGUI() { }
        public bool DrawDefaultInspector() => false;
    }

    public class CustomEditor : Attribute { public CustomEditor(Type inspectedType) { } }
    public class CanEditMultipleObjects : Attribute { }
    public class MenuItem : Attribute { public MenuItem(string itemName) { } }
    public enum MessageType { Info, Error }
    public enum BuildTarget { StandaloneOSX, StandaloneWindows64, StandaloneLinux64 }
    public enum StandaloneBuildSubtarget { Player, Server }

    public static class EditorGUI
    {
        public struct DisabledScope : IDisposable { public DisabledScope(bool disabled) { } public void Dispose() { } }
    }

    public static class EditorGUILayout { public static void HelpBox(string message, MessageType type) { } }
    public static class EditorApplication { public static bool isPlaying => Application.isPlaying; }
    public static class Undo { public static void RecordObjects(Object[] objectsToUndo, string name) { } }
    public static class EditorUserBuildSettings { public static StandaloneBuildSubtarget standaloneBuildSubtarget; }

    public struct BuildPlayerOptions
    {
        public string[] scenes;
        public string locationPathName;
        public BuildTarget target;
        public int subtarget;
    }

    public static class BuildPipeline
    {
        public static BuildPlayerOptions Asked;
        public static BuildResult Outcome;

        public static BuildReport BuildPlayer(BuildPlayerOptions buildPlayerOptions)
        {
            Asked = buildPlayerOptions;
            EditorUserBuildSettings.standaloneBuildSubtarget = (StandaloneBuildSubtarget)Asked.subtarget;
            return new BuildReport { summary = new BuildSummary { result = Outcome } };
        }
    }
}

namespace UnityEditor.Build
{
    public class BuildFailedException : Exception { public BuildFailedException(string message) : base(message) { } }
}

namespace UnityEditor.Build.Reporting
{
    public enum BuildResult { Succeeded, Failed }
    public struct BuildSummary { public BuildResult result; }
    public class BuildReport { public BuildSummary summary; }
}

namespace UnityEditor.SceneManagement
{
    public enum NewSceneSetup { EmptyScene }
    public enum NewSceneMode { Single }
    public struct Scene { }

    public static class EditorSceneManager
    {
        public static bool SaveCurrentModifiedScenesIfUserWantsTo() => true;
        public static Scene OpenScene(string scenePath) => default;
        public static Scene NewScene(NewSceneSetup setup, NewSceneMode mode) => default;

        public static bool SaveScene(Scene scene, string dstScenePath)
        {
            Directory.CreateDirectory(Path.GetDirectoryName(dstScenePath));
            File.WriteAllText(dstScenePath, "");
            return true;
        }
    }
}
